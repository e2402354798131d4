package peer.streams;

import java.util.Map;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import peer.Engine;
import peer.Job;

public final class StreamsEngine implements Engine {
  private static final long MEGABYTE = 1024 * 1024;

  /** Larger than the defaults of Kafka Streams, whose Bloom filter stays. */
  public static final class LargerRocksDb implements RocksDBConfigSetter {
    private final Cache blocks = new LRUCache(128 * MEGABYTE);

    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
      var table = (BlockBasedTableConfig) options.tableFormatConfig();
      options.setTableFormatConfig(table.setBlockCache(blocks));
      options.setWriteBufferSize(32 * MEGABYTE);
    }

    @Override
    public void close(String store, Options options) {
      blocks.close();
    }
  }

  private static Properties settings(Job job) {
    boolean isCount = job.query().equals("count");
    Properties settings = new Properties();
    settings.put("application.id", job.id());
    settings.put("bootstrap.servers", job.servers());
    settings.put("state.dir", job.directory());
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("commit.interval.ms", job.commitMs());
    settings.put(
        "poll.ms", isCount ? Math.min(job.commitMs(), KeyedCount.DRAINED_CHECK.toMillis()) : 100);
    settings.put("statestore.cache.max.bytes", 64 * MEGABYTE);
    settings.put("rocksdb.config.setter", LargerRocksDb.class);
    // A task with two inputs must wait for both. The wait runs from when an input ran dry, so a
    // short one would be over before the next burst, and half of that burst would come too late.
    settings.put("max.task.idle.ms", isCount ? 0 : TimeUnit.HOURS.toMillis(1));
    // A static member that restarts does not wait for its old session to end.
    settings.put(StreamsConfig.mainConsumerPrefix("group.instance.id"), job.id());
    job.consumerSettings().forEach((name, value) -> settings.put("consumer." + name, value));
    job.producerSettings().forEach((name, value) -> settings.put("producer." + name, value));
    return settings;
  }

  @Override
  public AutoCloseable start(Job job) throws Exception {
    StreamsBuilder builder = new StreamsBuilder();
    if (job.query().equals("count")) KeyedCount.build(builder, job);
    else new StreamsQueries(builder, job).build();
    KafkaStreams streams = new KafkaStreams(builder.build(), settings(job));
    streams.setUncaughtExceptionHandler(
        failure -> {
          Engine.exit(failure);
          return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
    streams.start();
    return streams;
  }

  public static void main(String[] arguments) {
    new StreamsEngine().obey(Integer.parseInt(arguments[0]));
  }
}
