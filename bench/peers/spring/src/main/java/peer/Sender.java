package peer;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** The source's work. It mirrors bench/probes/sender.ts. */
final class Sender {
  private static final int PAGE_BYTES = 240 * 1024;

  private final ExecutorService threads = Executors.newCachedThreadPool();
  private List<Event> pool;
  private int pageSize;

  void load(String file) throws IOException {
    pool = Files.readAllLines(Path.of(file)).stream().map(Sender::eventOf).toList();
    double bytes = pool.stream().mapToLong(event -> event.payload().length + 16).sum();
    pageSize = (int) Math.ceil(PAGE_BYTES / (bytes / pool.size()));
  }

  private static Event eventOf(String line) {
    String[] parts = line.split("\t");
    if (parts[0].isEmpty()) return new Event(Event.bytes(parts[2]), null, null, null);
    return new Event(Event.bytes(parts[2]), Event.bytes(parts[0]), Event.bytes(parts[1]), null);
  }

  void burst(long count, int workers, Consumer<List<Event>> send) {
    AtomicLong next = new AtomicLong();
    Runnable worker =
        () -> {
          for (long from; (from = next.getAndAdd(pageSize)) < count; ) {
            List<Event> page = new ArrayList<>(pageSize);
            for (long index = from; index < Math.min(count, from + pageSize); index++) page.add(item(index));
            send.accept(page);
          }
        };
    List<CompletableFuture<Void>> running = new ArrayList<>();
    while (running.size() < workers) running.add(CompletableFuture.runAsync(worker, threads));
    running.forEach(CompletableFuture::join);
  }

  void paced(long count, long perSecond, Consumer<Event> send) {
    long start = Stage.micros();
    for (long index = 0; index < count; index++) {
      long due = start + index * 1_000_000 / perSecond;
      while (Stage.micros() < due) LockSupport.parkNanos((due - Stage.micros()) * 1000);
      byte[] item = item(index).payload();
      String now = String.valueOf(Stage.micros());
      byte[] stamp = ("0".repeat(Tally.STAMP_BYTES - now.length()) + now).getBytes(US_ASCII);
      send.accept(item(index).with(ByteBuffer.allocate(stamp.length + item.length).put(stamp).put(item).array()));
    }
  }

  private Event item(long index) {
    return pool.get((int) (index % pool.size()));
  }
}
