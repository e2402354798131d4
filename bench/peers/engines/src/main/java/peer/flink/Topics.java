package peer.flink;

import java.util.function.Function;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import peer.Job;
import peer.Json;
import peer.Nexmark;
import peer.Nexmark.Event;

final class Topics {
  private Topics() {}

  private static final class JsonSchema<T> extends AbstractDeserializationSchema<T> {
    private final Class<T> type;
    private transient Function<byte[], T> reader;

    JsonSchema(Class<T> type) {
      super(type);
      this.type = type;
    }

    @Override
    public void open(InitializationContext context) {
      reader = Json.reader(type);
    }

    @Override
    public T deserialize(byte[] bytes) {
      return reader.apply(bytes);
    }
  }

  private static final class Unchanged implements SerializationSchema<byte[]> {
    @Override
    public byte[] serialize(byte[] bytes) {
      return bytes;
    }
  }

  static <T extends Event> DataStream<T> read(
      StreamExecutionEnvironment environment, Job job, String topic, Class<T> type) {
    var source =
        KafkaSource.<T>builder()
            .setBootstrapServers(job.servers())
            .setGroupId(job.id())
            .setTopics(job.topic(topic))
            .setValueOnlyDeserializer(new JsonSchema<>(type));
    job.consumerSettings().forEach(source::setProperty);
    var watermarks =
        WatermarkStrategy.<T>forBoundedOutOfOrderness(Nexmark.LATENESS)
            .withTimestampAssigner((event, recordTime) -> event.dateTime);
    return environment.fromSource(source.build(), watermarks, topic);
  }

  static void write(Job job, DataStream<byte[]> results) {
    var sink =
        KafkaSink.<byte[]>builder()
            .setBootstrapServers(job.servers())
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
            .setTransactionalIdPrefix(job.id())
            // Reuses producers, where the default makes one for each checkpoint.
            .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
            .setRecordSerializer(
                KafkaRecordSerializationSchema.<byte[]>builder()
                    .setTopic(job.topic("results"))
                    .setValueSerializationSchema(new Unchanged())
                    .build());
    job.producerSettings().forEach(sink::setProperty);
    results.sinkTo(sink.build());
  }
}
