package peer;

import java.util.Map;

/**
 * @param query `count`, or a Nexmark query such as `q5`
 * @param id names its consumer group and starts the names of its topics
 * @param directory for its local state and checkpoints
 * @param table the file that query 13 joins with
 */
public record Job(
    String query, String id, String servers, String directory, String table, long commitMs) {
  /** A commit interval up to this asks for low latency rather than for throughput. */
  private static final long QUICK_COMMIT_MS = 100;

  public String topic(String name) {
    return id + "-" + name;
  }

  public Map<String, String> consumerSettings() {
    return Map.of(
        "isolation.level", "read_committed",
        "max.poll.records", "5000",
        "max.partition.fetch.bytes", "4194304",
        "receive.buffer.bytes", "-1");
  }

  public Map<String, String> producerSettings() {
    boolean isQuick = commitMs <= QUICK_COMMIT_MS;
    return Map.of(
        "batch.size", isQuick ? "16384" : "524288",
        "linger.ms", isQuick ? "0" : "100",
        "retry.backoff.ms", "1",
        "send.buffer.bytes", "-1",
        "transaction.timeout.ms", "60000");
  }
}
