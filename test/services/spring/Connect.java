import java.net.URI;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.springframework.cloud.dataflow.core.ApplicationType;
import org.springframework.cloud.dataflow.rest.client.*;
import org.springframework.cloud.dataflow.rest.client.dsl.*;
import org.springframework.cloud.dataflow.rest.client.dsl.task.*;
import org.springframework.cloud.dataflow.rest.resource.*;
import org.springframework.cloud.dataflow.schema.AppBootSchemaVersion;
import org.springframework.http.HttpHeaders;
import org.springframework.web.client.RestTemplate;

/** Drives the server at the given URL with SCDF's own client, and prints a line for each thing that it sees. */
public class Connect {
  static final String QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
  static DataFlowTemplate scdf;

  public static void main(String[] arguments) throws Exception {
    ((ch.qos.logback.classic.Logger) org.slf4j.LoggerFactory.getLogger("ROOT")).setLevel(ch.qos.logback.classic.Level.WARN);
    RestTemplate http = DataFlowTemplate.getDefaultDataflowRestTemplate();
    http.getInterceptors().add((request, body, next) -> {
      request.getHeaders().setBearerAuth(System.getenv("TOKEN"));
      return next.execute(request, body);
    });
    scdf = new DataFlowTemplate(URI.create(arguments[0]), http, null);
    see("about", () -> scdf.aboutOperation().get().getVersionInfo().getImplementation().getName());
    apps();
    streams();
    springApp();
    tasks();
    jobs();
  }

  static void apps() {
    AppRegistryOperations apps = scdf.appRegistryOperations();
    ApplicationType task = ApplicationType.task;
    apps.register("batch", task, System.getenv("TASK_JAR"), null, AppBootSchemaVersion.BOOT3, false);
    apps.register("probe", ApplicationType.app, System.getenv("WEB_JAR"), null, false);
    Properties list = new Properties();
    list.put("task.other", "maven://millrace:other:1.0");
    see("imported", () -> each(apps.registerAll(list, false), AppRegistrationResource::getName));
    apps.register("other", task, "2.0", "maven://millrace:other:2.0", (String) null, false);
    apps.makeDefault("other", task, "2.0");
    apps.unregister("other", task, "1.0");
    see("versions", () -> each(apps.list(task), app -> app.getName().equals("other") ? app.getVersion() : null));
    see("options", () -> each(apps.info("log", ApplicationType.sink, false).getOptions(), option -> option.getName()));
    see("completion", () -> scdf.completionOperations().streamCompletions("http | filt", 1).getProposals().get(0).getText());
    see("task completion", () -> scdf.completionOperations().taskCompletions("timest", 1).getProposals().get(0).getText());
    see("unknown app", () -> apps.info("nothing", task, false));
  }

  static void streams() throws Exception {
    StreamOperations streams = scdf.streamOperations();
    RuntimeOperations runtime = scdf.runtimeOperations();
    StreamApplication log = new StreamApplication("log");
    try (Stream stream = Stream.builder(scdf).name("orders").source(new StreamApplication("http")).sink(log).create()
        .deploy(new DeploymentPropertiesBuilder().put("app.log.name", "first").build())) {
      until(() -> stream.getStatus().equals("deployed"));
      see("streams", () -> each(streams.list(), StreamDefinitionResource::getName));
      see("stream info", () -> streams.info("orders").getStatus());
      see("stream validation", () -> new TreeMap<>(streams.validateStreamDefinition("orders").getAppStatuses()));
      see("stream platforms", () -> each(streams.listPlatforms(), platform -> platform.getName()));
      see("runtime", () -> each(runtime.status(), AppStatusResource::getDeploymentId));
      see("instances", () -> each(runtime.status("orders.http-v1").getInstances(), AppInstanceStatusResource::getInstanceId));
      see("health", () -> runtime.getFromActuator("orders.log-v1", "orders.log-v1-0", "health"));
      see("other endpoint", () -> runtime.getFromActuator("orders.log-v1", "orders.log-v1-0", "env"));
      HttpHeaders headers = new HttpHeaders();
      headers.set("Content-Type", "application/json");
      runtime.postToUrl("orders.http-v1", "orders.http-v1-0", "{\"order\": 17}".getBytes(), headers);
      until(() -> stream.logs(log).contains("17}") && stream.logs().contains("17}"));

      stream.update("app.log.name=second");
      until(() -> "deployed".equals(stream.history().get(2)));
      see("manifest", () -> stream.manifest(2).replace("\n", "|"));
      stream.rollback(1);
      until(() -> "deployed".equals(stream.history().get(3)));
      see("history", () -> new TreeMap<>(stream.history()));
      see("rolled back", () -> stream.manifest(3).contains("name: first"));
      stream.scaleApplicationInstances(log, 2, Map.of());
      until(() -> stream.runtimeApps().values().stream().anyMatch(states -> Collections.frequency(states.values(), "deployed") == 2));
      stream.undeploy();
      see("undeployed", stream::getStatus);
    }
    see("destroyed", () -> streams.getStreamDefinition("orders"));
  }

  static void springApp() throws Exception {
    RuntimeOperations runtime = scdf.runtimeOperations();
    try (Stream stream = Stream.builder(scdf).name("web").definition("probe").create().deploy(Map.of(
        "app.probe.spring.cloud.stream.function.autodetect", "false",
        "app.probe.management.health.defaults.enabled", "false",
        "app.probe.management.endpoints.web.exposure.include", "health,loggers",
        "deployer.probe.local.javaOpts", QUICK))) {
      until(() -> stream.getStatus().equals("deployed"));
      runtime.postToActuator("web.probe-v1", "web.probe-v1-0", "loggers/probe", Map.of("configuredLevel", "TRACE"));
      see("actuator", () -> runtime.getFromActuator("web.probe-v1", "web.probe-v1-0", "/loggers/probe"));
      see("outside the actuator", () -> runtime.getFromActuator("web.probe-v1", "web.probe-v1-0", "health/../../x"));
    }
  }

  static TaskExecutionResource ended(long id) throws Exception {
    until(() -> scdf.taskOperations().taskExecutionStatus(id, null).getEndTime() != null);
    return scdf.taskOperations().taskExecutionStatus(id, null);
  }

  static void tasks() throws Exception {
    TaskOperations tasks = scdf.taskOperations();
    try (Task task = Task.builder(scdf).name("pair").definition("a: shell --command='echo one' && b: timestamp").description("").build()) {
      LaunchResponseResource launch = task.launch();
      TaskExecutionResource run = ended(launch.getExecutionId());
      see("task status", () -> task.executionStatus(run.getExecutionId(), launch.getSchemaTarget()));
      see("children", () -> each(task.composedTaskChildTasks(), Task::getTaskName));
      see("task log", () -> tasks.taskExecutionLog(task.composedTaskChildExecution("a").get().getExternalExecutionId()).contains("one"));
      see("task validation", () -> tasks.validateTaskDefinition("pair").getAppStatuses().values());
      see("task platforms", () -> each(tasks.listPlatforms(), LauncherResource::getName));
      see("executions", () -> each(tasks.executionList(), TaskExecutionResource::getTaskName));
      try (TaskSchedule schedule = TaskSchedule.builder(scdf).scheduleName("yearly").task(task).build()) {
        schedule.schedule("0 3 29 2 *", Map.of(), "--day=monday");
        see("scheduled", () -> schedule.isScheduled() + " " + schedule.getScheduleProperties().containsValue("0 3 29 2 *"));
        see("schedules", () -> each(scdf.schedulerOperations().list("pair"), ScheduleInfoResource::getScheduleName));
      }
      see("unscheduled", () -> scdf.schedulerOperations().list().getContent());
      task.cleanupTaskExecution(run.getExecutionId(), run.getSchemaTarget());
      see("cleaned", () -> tasks.getAllTaskExecutionsCount(false, "pair"));
    }
    try (Task task = Task.builder(scdf).name("slow").definition("shell --command='sleep 600'").description("").build()) {
      long id = task.launch().getExecutionId();
      until(() -> task.executionStatus(id, null) == TaskExecutionStatus.RUNNING);
      see("current", () -> each(tasks.currentTaskExecutions(), CurrentTaskExecutionsResource::getRunningExecutionCount));
      task.stop();
      see("stopped", () -> ended(id).getExitCode());
    }
  }

  static void jobs() throws Exception {
    JobOperations jobs = scdf.jobOperations();
    Path broken = Path.of(System.getenv("BROKEN"));
    Task task = Task.builder(scdf).name("load").definition("batch --increment=true --broken=" + broken).description("").build();
    LaunchResponseResource launch = task.launch(Map.of("deployer.batch.local.javaOpts", QUICK), List.of("day=monday"));
    String target = launch.getSchemaTarget();
    see("schema target", () -> target);
    long id = ended(launch.getExecutionId()).getJobExecutionIds().get(0);
    Files.delete(broken);
    jobs.executionRestart(id, target);
    until(() -> task.executions().stream().allMatch(run -> run.getEndTime() != null));
    see("jobs", () -> each(jobs.executionList(), job -> job.getJobExecution().getStatus()));
    see("thin jobs", () -> each(task.thinkJobExecutionResources(), JobExecutionThinResource::getStatus));
    see("job parameters", () -> new TreeMap<>(jobs.jobExecution(id, target).getJobExecution().getJobParameters().getParameters()));
    see("steps", () -> each(task.jobStepExecutions(id, target), step -> step.getStepExecution().getStepName() + " " + step.getStepExecution().getWriteCount()));
    see("instances of the job", () -> each(task.jobInstanceResources(), instance -> instance.getJobExecutions().size()));
    see("instance", () -> jobs.jobInstance(1, target).getJobName());
    see("progress", () -> jobs.stepExecutionProgress(id, 2, target).getStepExecutionHistory().getWriteCount().getMax());
    see("unknown job", () -> jobs.jobExecution(99, target));
  }

  static <T> List<Object> each(Iterable<T> items, Function<T, Object> part) {
    List<Object> parts = new ArrayList<>();
    for (T item : items) if (part.apply(item) != null) parts.add(part.apply(item));
    return parts;
  }

  static void until(Callable<Boolean> condition) throws Exception {
    for (int tries = 0; !condition.call(); tries++) {
      if (tries > 600) throw new IllegalStateException("It did not happen");
      Thread.sleep(200);
    }
  }

  static void see(String name, Callable<Object> call) {
    try {
      System.out.println("> " + name + ": " + call.call());
    } catch (Exception refusal) {
      System.out.println("> " + name + ": " + refusal.getClass().getSimpleName() + " " + refusal.getMessage());
    }
  }
}
