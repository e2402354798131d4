package peer.flink;

import static peer.Nexmark.JOIN_WITHIN;
import static peer.Nexmark.SLIDE;
import static peer.Nexmark.WINDOW;
import static peer.Nexmark.iso;

import java.io.IOException;
import java.io.Serializable;
import java.util.Map;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import peer.Job;
import peer.Json;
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

/** Each query gives its results as JSON. */
record FlinkQueries(StreamExecutionEnvironment environment, Job job) {
  private static final TypeInformation<byte[]> BYTES = TypeInformation.of(byte[].class);
  private static final TypeInformation<Heat> HEAT = TypeInformation.of(Heat.class);

  void build() throws IOException {
    Topics.write(job, results());
  }

  private DataStream<byte[]> results() throws IOException {
    return switch (job.query()) {
      case "q0" -> read("bids", FullBid.class).map(bid -> Json.write(bid.inDollars()));
      case "q1" -> read("bids", FullBid.class).map(bid -> Json.write(bid.inEuros()));
      case "q2" ->
          read("bids", Bid.class)
              .filter(Bid::hasSelectedAuction)
              .map(bid -> Json.write(bid.selection()));
      case "q3" -> localItems();
      case "q5" -> hotItems();
      case "q7" -> highestBids();
      case "q8" -> newSellers();
      case "q11" -> sessions();
      case "q13" -> enrichedBids();
      default -> throw new IllegalArgumentException("Unknown query " + job.query());
    };
  }

  private DataStream<byte[]> localItems() {
    var auctions = read("auctions", Auction.class).filter(Auction::hasWantedCategory);
    var people = read("people", Person.class).filter(Person::livesLocally);
    return keyed(auctions, auction -> auction.seller)
        .intervalJoin(keyed(people, person -> person.id))
        .between(JOIN_WITHIN.negated(), JOIN_WITHIN)
        .process(new Suggest());
  }

  /** Counts each slide once and adds those up, which is cheaper than five windows for each bid. */
  private DataStream<byte[]> hotItems() {
    WindowFunction<Long, Heat, Long, TimeWindow> toHeat =
        (auction, window, bids, out) ->
            out.collect(new Heat(window.getStart(), auction, one(bids)));
    var slides =
        keyed(read("bids", Bid.class), bid -> bid.auction)
            .window(TumblingEventTimeWindows.of(SLIDE))
            .aggregate(new Sum<Bid>(bid -> 1), toHeat, Types.LONG, HEAT);
    var windows =
        keyed(slides, Heat::auction)
            .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
            .aggregate(new Sum<Heat>(Heat::bids), toHeat, Types.LONG, HEAT);
    return keyed(windows, heat -> 0L)
        .window(TumblingEventTimeWindows.of(SLIDE))
        .reduce(Heat::hotter)
        .map(heat -> Json.write(heat.hotItem()));
  }

  private DataStream<byte[]> highestBids() {
    return keyed(read("bids", FullBid.class), bid -> 0L)
        .window(TumblingEventTimeWindows.of(WINDOW))
        .reduce(FullBid::higher)
        .map(bid -> Json.write(bid.inDollars()));
  }

  private DataStream<byte[]> newSellers() {
    WindowFunction<Activity, byte[], Long, TimeWindow> ifNewSeller =
        (id, window, reduced, out) -> {
          Activity seen = one(reduced);
          if (!seen.meansNewSeller()) return;
          out.collect(Json.write(new NewSeller(id, seen.name, iso(window.getStart()))));
        };
    // Java would deserialise two references to Activity::of as one, with the type of the first.
    return read("people", Person.class)
        .map(person -> Activity.of(person))
        .union(read("auctions", Auction.class).map(auction -> Activity.of(auction)))
        .keyBy(activity -> activity.id, Types.LONG)
        .window(TumblingEventTimeWindows.of(WINDOW))
        .reduce(Activity::plus, ifNewSeller, BYTES);
  }

  private DataStream<byte[]> sessions() {
    WindowFunction<Long, byte[], Long, TimeWindow> toSession =
        (bidder, window, bids, out) -> {
          var session =
              new Session(bidder, one(bids), iso(window.getStart()), iso(window.getEnd()));
          out.collect(Json.write(session));
        };
    return keyed(read("bids", Bid.class), bid -> bid.bidder)
        .window(EventTimeSessionWindows.withGap(WINDOW))
        .aggregate(new Sum<Bid>(bid -> 1), toSession, Types.LONG, BYTES);
  }

  private DataStream<byte[]> enrichedBids() throws IOException {
    Map<Long, String> table = Nexmark.readTable(job.table());
    return read("bids", Bid.class).map(bid -> Json.write(bid.enriched(table)));
  }

  private <T extends Event> DataStream<T> read(String topic, Class<T> type) {
    return Topics.read(environment, job, topic, type);
  }

  /** With one partition, no shuffle is needed. So the operators stay chained, and copy nothing. */
  private static <T> KeyedStream<T, Long> keyed(DataStream<T> stream, KeySelector<T, Long> key) {
    return DataStreamUtils.reinterpretAsKeyedStream(stream, key, Types.LONG);
  }

  private static <T> T one(Iterable<T> aggregated) {
    return aggregated.iterator().next();
  }

  private static final class Suggest extends ProcessJoinFunction<Auction, Person, byte[]> {
    @Override
    public void processElement(Auction auction, Person seller, Context at, Collector<byte[]> out) {
      out.collect(Json.write(Suggestion.of(auction, seller)));
    }
  }

  private interface Weight<T> extends Serializable {
    long of(T value);
  }

  private static final class Sum<T> implements AggregateFunction<T, Long, Long> {
    private final Weight<T> weight;

    Sum(Weight<T> weight) {
      this.weight = weight;
    }

    @Override
    public Long createAccumulator() {
      return 0L;
    }

    @Override
    public Long add(T value, Long sum) {
      return sum + weight.of(value);
    }

    @Override
    public Long getResult(Long sum) {
      return sum;
    }

    @Override
    public Long merge(Long first, Long second) {
      return first + second;
    }
  }
}
