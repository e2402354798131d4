package peer.streams;

import static peer.Nexmark.JOIN_WITHIN;
import static peer.Nexmark.LATENESS;
import static peer.Nexmark.SLIDE;
import static peer.Nexmark.WINDOW;
import static peer.Nexmark.iso;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import peer.Job;
import peer.Nexmark;
import peer.Nexmark.Activity;
import peer.Nexmark.Auction;
import peer.Nexmark.Bid;
import peer.Nexmark.Event;
import peer.Nexmark.FullBid;
import peer.Nexmark.Heat;
import peer.Nexmark.NewSeller;
import peer.Nexmark.Person;
import peer.Nexmark.Session;
import peer.Nexmark.Suggestion;

/**
 * Records come with the key that their query groups by, so no event is repartitioned. Time windows
 * are kept in memory. Sessions and the join are in RocksDB, since the stores in memory search a
 * range of time by visiting every timestamp in it.
 */
record StreamsQueries(StreamsBuilder builder, Job job) {
  void build() throws IOException {
    results().mapValues(Object.class::cast).to(job.topic("results"), producedAsJson());
  }

  private KStream<String, ?> results() throws IOException {
    return switch (job.query()) {
      case "q0" -> read("bids", FullBid.class).mapValues(FullBid::inDollars);
      case "q1" -> read("bids", FullBid.class).mapValues(FullBid::inEuros);
      case "q2" ->
          read("bids", Bid.class)
              .filter((key, bid) -> bid.hasSelectedAuction())
              .mapValues(Bid::selection);
      case "q3" -> localItems();
      case "q5" -> hotItems();
      case "q7" -> highestBids();
      case "q8" -> newSellers();
      case "q11" -> sessions();
      case "q13" -> enrichedBids();
      default -> throw new IllegalArgumentException("Unknown query " + job.query());
    };
  }

  private KStream<String, ?> localItems() {
    return read("auctions", Auction.class)
        .filter((seller, auction) -> auction.hasWantedCategory())
        .join(
            read("people", Person.class).filter((id, person) -> person.livesLocally()),
            Suggestion::of,
            JoinWindows.ofTimeDifferenceAndGrace(JOIN_WITHIN, LATENESS),
            StreamJoined.with(
                Serdes.String(), Codecs.json(Auction.class), Codecs.json(Person.class)));
  }

  /** Counts each slide once and adds those up, which is cheaper than five windows for each bid. */
  private KStream<String, ?> hotItems() {
    var slides =
        read("bids", Bid.class)
            .groupByKey()
            .windowedBy(tumbling(SLIDE))
            .count(inMemory(Serdes.Long()));
    var windows =
        whenClosed(slides)
            .groupBy((slide, bids) -> slide.key(), Grouped.with(Serdes.String(), Serdes.Long()))
            .windowedBy(tumbling(WINDOW).advanceBy(SLIDE))
            .reduce(Long::sum, inMemory(Serdes.Long()));
    builder.addStateStore(HottestItem.store());
    return whenClosed(windows)
        .map(
            (key, bids) -> unkeyed(new Heat(key.window().start(), Long.parseLong(key.key()), bids)))
        .process(HottestItem::new, HottestItem.STORE);
  }

  private KStream<String, ?> highestBids() {
    var windows =
        read("bids", FullBid.class)
            .groupByKey()
            .windowedBy(tumbling(WINDOW))
            .reduce(FullBid::higher, inMemory(Codecs.BID));
    return whenClosed(windows).map((key, bid) -> unkeyed(bid.inDollars()));
  }

  private KStream<String, ?> newSellers() {
    var windows =
        read("people", Person.class)
            .mapValues(Activity::of)
            .merge(read("auctions", Auction.class).mapValues(Activity::of))
            .groupByKey()
            .windowedBy(tumbling(WINDOW))
            .reduce(Activity::plus, inMemory(Codecs.json(Activity.class)));
    return whenClosed(windows)
        .filter((key, seen) -> seen.meansNewSeller())
        .map((key, seen) -> unkeyed(new NewSeller(seen.id, seen.name, iso(key.window().start()))));
  }

  private KStream<String, ?> sessions() {
    var sessions =
        read("bids", Bid.class)
            .groupByKey()
            .windowedBy(SessionWindows.ofInactivityGapAndGrace(WINDOW, LATENESS))
            .count(Materialized.with(Serdes.String(), Serdes.Long()));
    return whenClosed(sessions).map((key, bids) -> unkeyed(session(key, bids)));
  }

  private KStream<String, ?> enrichedBids() throws IOException {
    Map<Long, String> table = Nexmark.readTable(job.table());
    return read("bids", Bid.class).mapValues(bid -> bid.enriched(table));
  }

  private <T extends Event> KStream<String, T> read(String topic, Class<T> type) {
    return builder.stream(
        job.topic(topic),
        Consumed.with(Serdes.String(), Codecs.json(type))
            .withTimestampExtractor((record, previous) -> ((Event) record.value()).dateTime));
  }

  private static Session session(Windowed<String> key, long bids) {
    long end = key.window().end() + WINDOW.toMillis();
    return new Session(Long.parseLong(key.key()), bids, iso(key.window().start()), iso(end));
  }

  /** Unlike the strategy onWindowClose, suppression keeps the cache in front of the store. */
  private static <T> KStream<Windowed<String>, T> whenClosed(KTable<Windowed<String>, T> windows) {
    return windows
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream()
        .filter((key, value) -> value != null);
  }

  private static TimeWindows tumbling(Duration size) {
    return TimeWindows.ofSizeAndGrace(size, LATENESS);
  }

  private static <T, S extends StateStore> Materialized<String, T, S> inMemory(Serde<T> serde) {
    return Materialized.<String, T, S>with(Serdes.String(), serde)
        .withStoreType(BuiltInDslStoreSuppliers.IN_MEMORY);
  }

  private static <T> KeyValue<String, T> unkeyed(T value) {
    return KeyValue.pair(null, value);
  }

  private static Produced<String, Object> producedAsJson() {
    return Produced.with(Serdes.String(), Codecs.json(Object.class));
  }
}
