package peer.streams;

import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;
import peer.Job;

/**
 * Sends a key's new count for every message. The DSL's count() would drop most of these in its
 * cache, or else run without one. Here the cache spares RocksDB and the changelog, and drops
 * nothing.
 */
final class KeyedCount implements Processor<byte[], KeyedCount.Visit, byte[], KeyedCount.Count> {
  static final Duration DRAINED_CHECK = Duration.ofMillis(20);
  private static final String STORE = "counts";

  public static class Visit {
    public String user;
  }

  record Count(String user, long count) {}

  private ProcessorContext<byte[], Count> context;
  private KeyValueStore<String, Long> counts;
  private long handled;
  private long handledAtCheck;
  private long handledAtCommit;

  static void build(StreamsBuilder builder, Job job) {
    builder.addStateStore(
        Stores.keyValueStoreBuilder(
                Stores.persistentKeyValueStore(STORE), Serdes.String(), Serdes.Long())
            .withCachingEnabled());
    builder.stream(job.topic("visits"), Consumed.with(Serdes.ByteArray(), Codecs.json(Visit.class)))
        .process(KeyedCount::new, STORE)
        .to(job.topic("results"), Produced.with(Serdes.ByteArray(), Codecs.json(Count.class)));
  }

  @Override
  public void init(ProcessorContext<byte[], Count> context) {
    this.context = context;
    counts = context.getStateStore(STORE);
    context.schedule(DRAINED_CHECK, PunctuationType.WALL_CLOCK_TIME, now -> commitIfDrained());
  }

  @Override
  public void process(Record<byte[], Visit> record) {
    String user = record.value().user;
    Long before = counts.get(user);
    long count = before == null ? 1 : before + 1;
    counts.put(user, count);
    context.forward(record.withValue(new Count(user, count)));
    handled++;
  }

  /** Otherwise the time of a burst would include the wait for the end of a long commit interval. */
  private void commitIfDrained() {
    if (handled == handledAtCheck && handled > handledAtCommit) {
      context.commit();
      handledAtCommit = handled;
    }
    handledAtCheck = handled;
  }
}
