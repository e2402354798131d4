package peer.streams;

import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import peer.Nexmark.Heat;
import peer.Nexmark.HotItem;

/**
 * Keeps the hottest auction of a window, and sends it when the next window begins. Closed windows
 * arrive in order, so this needs no repartitioning.
 */
final class HottestItem extends ContextualProcessor<String, Heat, String, HotItem> {
  static final String STORE = "hottest";

  static StoreBuilder<?> store() {
    return Stores.keyValueStoreBuilder(
            Stores.inMemoryKeyValueStore(STORE), Serdes.String(), Codecs.HEAT)
        .withCachingEnabled();
  }

  @Override
  public void process(Record<String, Heat> record) {
    KeyValueStore<String, Heat> store = context().getStateStore(STORE);
    Heat heat = record.value();
    Heat hottest = store.get(STORE);
    boolean isSameWindow = hottest != null && hottest.start() == heat.start();
    if (hottest != null && !isSameWindow) context().forward(record.withValue(hottest.hotItem()));
    if (!isSameWindow || hottest.hotter(heat) == heat) store.put(STORE, heat);
  }
}
