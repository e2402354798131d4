package peer;

import java.io.ByteArrayOutputStream;
import java.util.Locale;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.json.JsonMapper;

/** The middle stage's jobs, as compiled Java. That is faster than the SpEL of Spring's ready-made apps. */
interface Work {
  JsonMapper JSON = new JsonMapper();

  record Order(Number amount, String customer, long id, String note, boolean paid, String region) {}

  /** Null drops the message. */
  Event apply(Event event);

  static Work named(String name, boolean isIrregular) {
    byte[] origin = Event.bytes("bench");
    int limit = isIrregular ? 100 : 500;
    return switch (name) {
      case "pass-through" -> event -> event;
      case "header-enricher" -> event -> new Event(event.payload(), event.key(), event.trace(), origin);
      case "filter" -> event -> amountOf(event.payload()) > limit ? event : null;
      case "transform" ->
          event -> event.with(isIrregular ? Reshaped.of(event.payload()) : changeOrder(event.payload()));
      default -> throw new IllegalArgumentException("Unknown work " + name);
    };
  }

  /** Stops reading at the field. */
  private static double amountOf(byte[] payload) {
    try (JsonParser parser = JSON.createParser(payload)) {
      parser.nextToken();
      for (String name; (name = parser.nextName()) != null; parser.skipChildren()) {
        parser.nextToken();
        if (name.equals("amount")) return parser.getDoubleValue();
      }
      throw new IllegalArgumentException("The order has no amount.");
    }
  }

  private static byte[] changeOrder(byte[] payload) {
    Order order = JSON.readValue(payload, Order.class);
    String customer = order.customer().toUpperCase(Locale.ROOT);
    return JSON.writeValueAsBytes(
        new Order(order.amount(), customer, order.id(), order.note(), order.paid(), order.region()));
  }

  /** Builds no tree, and copies the values that stay the same as bytes. */
  final class Reshaped {
    private static final byte[][] STARTS = {
      Event.bytes("{\"id\":"),
      Event.bytes(",\"who\":"),
      Event.bytes(",\"amount\":"),
      Event.bytes(",\"lines\":"),
      Event.bytes(",\"note\":")
    };
    private static final int WHO = 1;
    private static final byte[] NULL = Event.bytes("null");

    static byte[] of(byte[] payload) {
      int[] from = new int[STARTS.length];
      int[] to = new int[STARTS.length];
      String who = null;
      try (JsonParser parser = JSON.createParser(payload)) {
        parser.nextToken();
        for (String name; (name = parser.nextName()) != null; ) {
          parser.nextToken();
          int field = placeOf(name);
          if (field == WHO) who = nameIn(parser);
          else if (field < 0) parser.skipChildren();
          else {
            from[field] = (int) parser.currentTokenLocation().getByteOffset();
            parser.skipChildren().finishToken();
            to[field] = (int) parser.currentLocation().getByteOffset();
          }
        }
      }
      var result = new ByteArrayOutputStream(payload.length);
      for (int field = 0; field < STARTS.length; field++) {
        result.writeBytes(STARTS[field]);
        if (field == WHO) result.writeBytes(JSON.writeValueAsBytes(who.toUpperCase(Locale.ROOT)));
        else if (to[field] == 0) result.writeBytes(NULL);
        else result.write(payload, from[field], to[field] - from[field]);
      }
      result.write('}');
      return result.toByteArray();
    }

    private static int placeOf(String name) {
      return switch (name) {
        case "id" -> 0;
        case "customer" -> WHO;
        case "amount" -> 2;
        case "lines" -> 3;
        case "note" -> 4;
        default -> -1;
      };
    }

    private static String nameIn(JsonParser customer) {
      String found = null;
      for (String name; (name = customer.nextName()) != null; customer.skipChildren()) {
        customer.nextToken();
        if (name.equals("name")) found = customer.getString();
      }
      return found;
    }
  }
}
