package peer.flink;

import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import peer.Engine;
import peer.Job;

/** A session cluster, with its job manager and its task manager in this one JVM. */
public record FlinkEngine(MiniCluster cluster) implements Engine {
  private static final Map<String, String> CLUSTER =
      Map.of(
          "rest.bind-address", "127.0.0.1",
          "rest.bind-port", "0",
          "jobmanager.bind-host", "127.0.0.1",
          "taskmanager.memory.network.min", "16m",
          "taskmanager.memory.network.max", "16m");

  private static Map<String, String> settings(Job job) {
    return Map.of(
        "parallelism.default", "1",
        "pipeline.object-reuse", "true",
        // A type that would fall back to Kryo, which is slow, fails the job.
        "pipeline.generic-types", "false",
        "state.backend.type", "hashmap",
        "execution.checkpointing.mode", "EXACTLY_ONCE",
        "execution.checkpointing.interval", job.commitMs() + " ms",
        "execution.checkpointing.dir", Path.of(job.directory()).toUri().toString(),
        "restart-strategy.type", "none");
  }

  @Override
  public AutoCloseable start(Job job) throws Exception {
    var environment = new StreamExecutionEnvironment(Configuration.fromMap(settings(job)));
    new FlinkQueries(environment, job).build();
    JobID id = cluster.submitJob(environment.getStreamGraph()).get().getJobID();
    var ended =
        cluster
            .requestJobResult(id)
            .thenAccept(result -> result.getSerializedThrowable().ifPresent(Engine::exit));
    return () -> {
      cluster.cancelJob(id).get();
      ended.get();
    };
  }

  public static void main(String[] arguments) throws Exception {
    var cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(Configuration.fromMap(CLUSTER))
                .setNumSlotsPerTaskManager(2)
                .build());
    cluster.start();
    new FlinkEngine(cluster).obey(Integer.parseInt(arguments[0]));
  }
}
