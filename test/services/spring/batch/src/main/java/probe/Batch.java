package probe;

import java.nio.file.Files;
import java.nio.file.Path;
import org.springframework.batch.core.Job;
import org.springframework.batch.core.configuration.annotation.EnableBatchProcessing;
import org.springframework.batch.core.job.SimpleJob;
import org.springframework.batch.core.launch.support.RunIdIncrementer;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.step.item.ChunkOrientedTasklet;
import org.springframework.batch.core.step.item.SimpleChunkProcessor;
import org.springframework.batch.core.step.item.SimpleChunkProvider;
import org.springframework.batch.core.step.tasklet.Tasklet;
import org.springframework.batch.core.step.tasklet.TaskletStep;
import org.springframework.batch.item.support.AbstractItemCountingItemStreamItemReader;
import org.springframework.batch.repeat.RepeatStatus;
import org.springframework.batch.repeat.policy.SimpleCompletionPolicy;
import org.springframework.batch.repeat.support.RepeatTemplate;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.cloud.task.configuration.EnableTask;
import org.springframework.cloud.task.listener.annotation.AfterTask;
import org.springframework.cloud.task.repository.TaskExecution;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;
import org.springframework.transaction.PlatformTransactionManager;

/** A task with a job of two steps. It uses only what Spring Batch 4 and 5 have in common. */
@EnableTask
@SpringBootApplication
public class Batch {
  @Autowired Environment settings;

  public static void main(String[] arguments) {
    SpringApplication.run(Batch.class, arguments);
  }

  @Configuration
  @EnableBatchProcessing
  @ConditionalOnMissingClass("org.springframework.batch.item.Chunk")
  static class OnBatch4 {}

  @AfterTask
  public void report(TaskExecution execution) {
    execution.setExitMessage(execution.getTaskName() + " #" + execution.getExecutionId());
  }

  /** Whether the file that the property names exists. */
  boolean flagged(String property) {
    return settings.containsProperty(property) && Files.exists(Path.of(settings.getProperty(property)));
  }

  /** Gives 1 to 10, and remembers its position. While the file "hold" exists, it gives rows without end. */
  class Rows extends AbstractItemCountingItemStreamItemReader<Integer> {
    protected void doOpen() {}

    protected void doClose() {}

    protected Integer doRead() throws Exception {
      int row = getCurrentItemCount();
      if (row == 7 && flagged("broken")) throw new IllegalStateException("Row 7 has no price");
      if (!flagged("hold")) return row <= 10 ? row : null;
      Thread.sleep(100);
      return row;
    }
  }

  @Bean
  Job load(JobRepository repository, @Qualifier("transactionManager") PlatformTransactionManager transactions) {
    TaskletStep prepare = step("prepare", repository, transactions, (contribution, context) -> {
      System.out.println("preparing with " + settings.getProperty("spring.datasource.password"));
      return RepeatStatus.FINISHED;
    });
    Rows rows = new Rows();
    rows.setName("rows");
    RepeatTemplate chunks = new RepeatTemplate();
    chunks.setCompletionPolicy(new SimpleCompletionPolicy(3));
    TaskletStep copy = step("copy", repository, transactions, new ChunkOrientedTasklet<Integer>(
        new SimpleChunkProvider<Integer>(rows, chunks),
        new SimpleChunkProcessor<Integer, Integer>(row -> row, chunk -> chunk.forEach(row -> System.out.println("wrote " + row)))));
    copy.registerStream(rows);

    SimpleJob job = new SimpleJob("load");
    job.setJobRepository(repository);
    if (settings.containsProperty("increment")) job.setJobParametersIncrementer(new RunIdIncrementer());
    job.addStep(prepare);
    job.addStep(copy);
    return job;
  }

  static TaskletStep step(String name, JobRepository repository, PlatformTransactionManager transactions, Tasklet work) {
    TaskletStep step = new TaskletStep(name);
    step.setJobRepository(repository);
    step.setTransactionManager(transactions);
    step.setTasklet(work);
    return step;
  }
}
