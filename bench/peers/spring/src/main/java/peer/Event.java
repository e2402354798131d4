package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;

/** A message as the tuned stages hold it: bytes throughout, and null for what it lacks. */
public record Event(byte[] payload, byte[] key, byte[] trace, byte[] origin) {
  public static final String KEY = "key";
  public static final String TRACE = "traceparent";
  public static final String ORIGIN = "origin";

  public static Event of(byte[] payload, Map<String, ?> headers) {
    return new Event(payload, bytes(headers.get(KEY)), bytes(headers.get(TRACE)), bytes(headers.get(ORIGIN)));
  }

  public static byte[] bytes(Object value) {
    if (value == null || value instanceof byte[]) return (byte[]) value;
    return value.toString().getBytes(UTF_8);
  }

  Event with(byte[] newPayload) {
    return new Event(newPayload, key, trace, origin);
  }

  /** Its key and headers, for a broker that has no keys. */
  public Map<String, Object> headers() {
    Map<String, Object> headers = new HashMap<>();
    if (key != null) headers.put(KEY, new String(key, UTF_8));
    eachHeader((name, value) -> headers.put(name, new String(value, UTF_8)));
    return headers;
  }

  public void eachHeader(BiConsumer<String, byte[]> take) {
    if (trace != null) take.accept(TRACE, trace);
    if (origin != null) take.accept(ORIGIN, origin);
  }

  /**
   * The key and headers in front of the payload, since a batch on RabbitMQ has one set of headers for all its
   * messages. It is what `headerMode=embeddedHeaders` does, without the cost of names and JSON.
   */
  public byte[] embedded() {
    byte[][] fields = {key, trace, origin};
    int size = payload.length;
    for (byte[] field : fields) size += 1 + (field == null ? 0 : field.length);
    ByteBuffer all = ByteBuffer.allocate(size);
    for (byte[] field : fields) {
      if (field == null) all.put((byte) 0);
      else all.put((byte) field.length).put(field);
    }
    return all.put(payload).array();
  }

  static Event fromEmbedded(byte[] all) {
    byte[][] fields = new byte[3][];
    int at = 0;
    for (int index = 0; index < fields.length; index++) {
      int length = all[at++];
      if (length > 0) fields[index] = Arrays.copyOfRange(all, at, at += length);
    }
    return new Event(Arrays.copyOfRange(all, at, all.length), fields[0], fields[1], fields[2]);
  }
}
