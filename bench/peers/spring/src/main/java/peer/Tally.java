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

  synchronized void add(List<byte[]> payloads) {
    long now = Stage.micros();
    int start = stamped ? STAMP_BYTES : 0;
    CRC32 crc = new CRC32();
    for (byte[] payload : payloads) {
      if (stamped) latencies.add(String.valueOf(now - Long.parseLong(new String(payload, 0, start, US_ASCII))));
      crc.reset();
      crc.update(payload, start, payload.length - start);
      checksum = (checksum + crc.getValue()) & 0xffffffffL;
    }
    count += payloads.size();
    lastAt = Stage.micros();
    if (count >= expected) notifyAll();
  }

  synchronized String report() throws InterruptedException {
    while (count < expected) wait();
    return count + " " + checksum + " " + lastAt + " " + latencies;
  }
}
