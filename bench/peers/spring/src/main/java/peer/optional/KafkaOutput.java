package peer.optional;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;
import peer.Output;

@Component
@ConditionalOnProperty("bench.output")
class KafkaOutput implements Output {
  private static final byte[] CONTENT_TYPE = "application/json".getBytes(UTF_8);

  private final KafkaTemplate<byte[], byte[]> template;
  private final String topic;

  KafkaOutput(
      @Value("${bench.output}") String topic,
      @Value("${bench.linger}") int linger,
      @Value("${spring.cloud.stream.kafka.binder.brokers}") String brokers) {
    this.topic = topic;
    Map<String, Object> settings =
        Map.of("bootstrap.servers", brokers, "acks", "all", "linger.ms", linger, "batch.size", 512 * 1024);
    template =
        new KafkaTemplate<>(
            new DefaultKafkaProducerFactory<>(settings, new ByteArraySerializer(), new ByteArraySerializer()));
  }

  @Override
  public void sendAll(List<byte[]> payloads, Map<String, String> headers) {
    List<CompletableFuture<?>> sent = new ArrayList<>(payloads.size());
    for (byte[] payload : payloads) sent.add(send(payload, headers));
    template.flush();
    sent.forEach(CompletableFuture::join);
  }

  @Override
  public CompletableFuture<?> send(byte[] payload) {
    return send(payload, Map.of());
  }

  private CompletableFuture<?> send(byte[] payload, Map<String, String> headers) {
    ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(topic, payload);
    record.headers().add("contentType", CONTENT_TYPE);
    headers.forEach((name, value) -> record.headers().add(name, value.getBytes(UTF_8)));
    return template.send(record);
  }
}
