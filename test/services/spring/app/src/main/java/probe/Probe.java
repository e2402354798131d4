package probe;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** A processor or a sink, whichever it is registered as, that tells what Spring made of each message. */
@SpringBootApplication
@EnableConfigurationProperties(ProbeProperties.class)
public class Probe {
  public static void main(String[] args) {
    SpringApplication.run(Probe.class, args);
  }

  @Bean
  Function<Message<byte[]>, Message<byte[]>> processor(
      ProbeProperties properties, @Value("${spring.cloud.stream.instanceIndex:0}") int instance) {
    return message -> {
      String text = new String(message.getPayload(), UTF_8);
      if (properties.failOn() != null && text.contains(properties.failOn())) {
        throw new IllegalArgumentException("The probe refuses " + text);
      }
      return MessageBuilder.fromMessage(message)
          .setHeader("stamp", properties.stamp())
          .setHeader("seen", describeHeaders(message))
          .setHeader("instance", instance)
          .setHeader("partition", message.getHeaders().get("kafka_receivedPartitionId", Integer.class))
          .setHeader("javaLong", 5_000_000_000L)
          .setHeader("javaDouble", 0.25)
          .setHeader("javaBoolean", false)
          .setHeader("javaList", new java.util.ArrayList<>(List.of("a", "b")))
          .build();
    };
  }

  @Bean
  Consumer<Message<byte[]>> sink() {
    return message -> System.out.println("probe received " + new String(message.getPayload(), UTF_8));
  }

  /** The headers whose names start with "my", each with its Java class. */
  private static String describeHeaders(Message<?> message) {
    return message.getHeaders().entrySet().stream()
        .filter(header -> header.getKey().startsWith("my"))
        .map(header -> header.getKey() + ":" + header.getValue().getClass().getSimpleName())
        .sorted()
        .collect(Collectors.joining(" "));
  }
}
