package peer.optional;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.HashMap;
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
import peer.Event;
import peer.Output;

@Component
@ConditionalOnProperty("bench.output")
class KafkaOutput implements Output {
  private static final byte[] CONTENT_TYPE = "application/json".getBytes(UTF_8);

  private final Map<String, KafkaTemplate<byte[], byte[]>> templates = new HashMap<>();
  private final Map<String, Object> settings;
  private final String topic;
  private volatile KafkaTemplate<byte[], byte[]> template;

  KafkaOutput(
      @Value("${bench.output}") String topic,
      @Value("${bench.linger}") int linger,
      @Value("${spring.cloud.stream.kafka.binder.brokers}") String brokers) {
    this.topic = topic;
    settings = Map.of("bootstrap.servers", brokers, "acks", "all", "linger.ms", linger, "batch.size", 512 * 1024);
    compress("none");
  }

  @Override
  public void compress(String kind) {
    Map<String, Object> all = new HashMap<>(settings);
    all.putAll(Map.of("compression.type", kind, "compression.zstd.level", 1));
    var producers = new DefaultKafkaProducerFactory<>(all, new ByteArraySerializer(), new ByteArraySerializer());
    template = templates.computeIfAbsent(kind, unused -> new KafkaTemplate<>(producers));
  }

  @Override
  public void sendAll(List<Event> events) {
    List<CompletableFuture<?>> sent = new ArrayList<>(events.size());
    for (Event event : events) sent.add(send(event));
    template.flush();
    sent.forEach(CompletableFuture::join);
  }

  @Override
  public CompletableFuture<?> send(Event event) {
    ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(topic, 0, event.key(), event.payload());
    record.headers().add("contentType", CONTENT_TYPE);
    event.eachHeader(record.headers()::add);
    return template.send(record);
  }
}
