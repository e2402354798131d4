package peer;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/** How a tuned stage writes. A binding's own output cannot wait for the confirmation of a whole batch. */
public interface Output {
  /** Returns once the broker holds them all. */
  void sendAll(List<Event> events);

  CompletableFuture<?> send(Event event);

  /** The kind is `none`, `lz4` or `zstd`. */
  void compress(String kind);
}
