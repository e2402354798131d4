package peer;

import java.util.Locale;
import java.util.Map;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.json.JsonMapper;

/** The middle stage's jobs, as compiled Java. That is faster than the SpEL of Spring's ready-made apps. */
enum Work {
  PASS_THROUGH,
  HEADER_ENRICHER {
    @Override
    Map<String, String> headers() {
      return Map.of("origin", "bench");
    }
  },
  FILTER {
    @Override
    byte[] apply(byte[] payload) {
      try (JsonParser parser = JSON.createParser(payload)) {
        while (parser.nextToken() != null) {
          if ("amount".equals(parser.currentName())) {
            parser.nextToken();
            return parser.getDoubleValue() > 500 ? payload : null;
          }
        }
        throw new IllegalArgumentException("The order has no amount.");
      }
    }
  },
  TRANSFORM {
    @Override
    byte[] apply(byte[] payload) {
      Order order = JSON.readValue(payload, Order.class);
      String customer = order.customer().toUpperCase(Locale.ROOT);
      return JSON.writeValueAsBytes(
          new Order(order.amount(), customer, order.id(), order.note(), order.paid(), order.region()));
    }
  };

  record Order(Number amount, String customer, long id, String note, boolean paid, String region) {}

  private static final JsonMapper JSON = new JsonMapper();

  /** Null drops the message. */
  byte[] apply(byte[] payload) {
    return payload;
  }

  Map<String, String> headers() {
    return Map.of();
  }
}
