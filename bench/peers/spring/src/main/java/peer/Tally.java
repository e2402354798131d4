package peer;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.List;
import java.util.StringJoiner;
import java.util.zip.CRC32;

/** The sink's work. It mirrors bench/probes/tally.ts. */
final class Tally {
  static final int STAMP_BYTES = 16;

  private long expected;
  private long count;
  private long checksum;
  private long lastAt;
  private boolean stamped;
  private StringJoiner latencies = new StringJoiner(",");

  synchronized void expect(long messages, boolean areStamped) {
    expected = messages;
    stamped = areStamped;
    count = checksum = 0;
    latencies = new StringJoiner(",");
  }

  synchronized void add(List<Event> events) {
    long now = Stage.micros();
    int start = stamped ? STAMP_BYTES : 0;
    CRC32 crc = new CRC32();
    for (Event event : events) {
      byte[] payload = event.payload();
      if (stamped) latencies.add(String.valueOf(now - Long.parseLong(new String(payload, 0, start, US_ASCII))));
      crc.reset();
      crc.update(payload, start, payload.length - start);
      int envelope = hashed(hashed(hashed(0, event.key()), event.trace()), event.origin());
      checksum = (checksum + (crc.getValue() ^ envelope)) & 0xffffffffL;
    }
    count += events.size();
    lastAt = Stage.micros();
    if (count >= expected) notifyAll();
  }

  private static int hashed(int hash, byte[] ascii) {
    if (ascii != null) for (byte each : ascii) hash = 31 * hash + each;
    return hash;
  }

  synchronized String report() throws InterruptedException {
    while (count < expected) wait();
    return count + " " + checksum + " " + lastAt + " " + latencies;
  }
}
