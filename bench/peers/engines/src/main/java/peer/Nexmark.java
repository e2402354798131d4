package peer;

import java.io.File;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * The events and results of bench/nexmark/queries.ts. Events have public fields, which Jackson and
 * Flink both fill without a detour.
 */
public final class Nexmark {
  public static final Duration LATENESS = Duration.ofSeconds(4);
  public static final Duration WINDOW = Duration.ofSeconds(10);
  public static final Duration SLIDE = Duration.ofSeconds(2);
  public static final Duration JOIN_WITHIN = Duration.ofMinutes(10);

  private static final BigDecimal EUROS_PER_DOLLAR = new BigDecimal("0.908");
  private static final Set<String> LOCAL_STATES = Set.of("OR", "ID", "CA");
  private static final int TABLE_ROWS = 10_000;
  private static final DateTimeFormatter ISO =
      DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss.SSSX").withZone(ZoneOffset.UTC);

  private Nexmark() {}

  public static class Event {
    public long dateTime;
  }

  public static class Person extends Event {
    public long id;
    public String name;
    public String city;
    public String state;

    public boolean livesLocally() {
      return LOCAL_STATES.contains(state);
    }
  }

  public static class Auction extends Event {
    public long id;
    public long seller;
    public int category;

    public boolean hasWantedCategory() {
      return category == 10;
    }
  }

  /** Without the text that most queries do not read. */
  public static class Bid extends Event {
    public long auction;
    public long bidder;
    public long price;

    public boolean hasSelectedAuction() {
      return auction % 123 == 0;
    }

    public Selection selection() {
      return new Selection(auction, price);
    }

    public Enriched enriched(Map<Long, String> table) {
      return new Enriched(auction, bidder, price, dateTime, table.get(auction % TABLE_ROWS));
    }
  }

  public static class FullBid extends Bid {
    public String extra;

    public Priced inDollars() {
      return new Priced(auction, bidder, price, dateTime, extra);
    }

    public Priced inEuros() {
      BigDecimal euros = BigDecimal.valueOf(price).multiply(EUROS_PER_DOLLAR);
      return new Priced(auction, bidder, euros, dateTime, extra);
    }

    public FullBid higher(FullBid other) {
      return other.price > price ? other : this;
    }
  }

  /** What a window of query 8 has seen of one person. */
  public static class Activity extends Event {
    public long id;
    public String name;
    public boolean sells;

    public static Activity of(Event event) {
      Activity activity = new Activity();
      activity.dateTime = event.dateTime;
      if (event instanceof Person person) {
        activity.id = person.id;
        activity.name = person.name;
      } else {
        activity.id = ((Auction) event).seller;
        activity.sells = true;
      }
      return activity;
    }

    public Activity plus(Activity other) {
      if (other.name != null) name = other.name;
      sells |= other.sells;
      return this;
    }

    public boolean meansNewSeller() {
      return sells && name != null;
    }
  }

  /** An auction's bids in a window. */
  public record Heat(long start, long auction, long bids) {
    /** Of two with as many bids, the newer auction wins. */
    public Heat hotter(Heat other) {
      return other.bids > bids || (other.bids == bids && other.auction > auction) ? other : this;
    }

    public HotItem hotItem() {
      return new HotItem(auction, bids, iso(start));
    }
  }

  public record Priced(long auction, long bidder, Number price, long dateTime, String extra) {}

  public record Selection(long auction, long price) {}

  public record Suggestion(String name, String city, String state, long id) {
    public static Suggestion of(Auction auction, Person seller) {
      return new Suggestion(seller.name, seller.city, seller.state, auction.id);
    }
  }

  public record HotItem(long auction, long bids, String start) {}

  public record NewSeller(long id, String name, String start) {}

  public record Session(long bidder, long bids, String start, String end) {}

  public record Enriched(long auction, long bidder, long price, long dateTime, String value) {}

  record TableRow(long key, String value) {}

  public static String iso(long millis) {
    return ISO.format(Instant.ofEpochMilli(millis));
  }

  public static Map<Long, String> readTable(String file) throws IOException {
    Map<Long, String> table = new HashMap<>();
    for (TableRow row : Json.MAPPER.readValue(new File(file), TableRow[].class)) {
      table.put(row.key(), row.value());
    }
    return table;
  }
}
