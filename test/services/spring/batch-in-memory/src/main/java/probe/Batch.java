package probe;

import org.springframework.batch.core.job.Job;
import org.springframework.batch.core.job.builder.JobBuilder;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.step.builder.StepBuilder;
import org.springframework.batch.infrastructure.repeat.RepeatStatus;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Like most batch apps, it does not pass its job's status to System.exit. */
@SpringBootApplication
public class Batch {
  public static void main(String[] arguments) {
    SpringApplication.run(Batch.class, arguments);
  }

  @Bean
  Job load(JobRepository repository, @Value("${batch.fail:false}") boolean fail) {
    return new JobBuilder("load", repository)
        .start(new StepBuilder("read", repository).tasklet((contribution, context) -> {
          if (fail) throw new IllegalStateException("Row 7 has no price");
          return RepeatStatus.FINISHED;
        }).build())
        .build();
  }
}
