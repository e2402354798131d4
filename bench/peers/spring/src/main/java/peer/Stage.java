package peer;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** One stage of a stream. Its properties choose a function, and it obeys bench/probes/control.ts. */
@SpringBootApplication
public class Stage {
  private static final Tally TALLY = new Tally();
  private static final Sender SENDER = new Sender();
  private static volatile Work work = Work.named("pass-through", true);

  /** The machine's monotonic clock, which Node reads too. */
  static long micros() {
    return System.nanoTime() / 1000;
  }

  /** Whether RabbitMQ's messages are batches, whose parts have their key and headers embedded. */
  @Value("${bench.batching:false}")
  boolean batching;

  private static Message<byte[]> messageOf(Event event) {
    return MessageBuilder.withPayload(event.payload()).copyHeaders(event.headers()).build();
  }

  @SuppressWarnings("unchecked")
  private List<Event> eventsOf(Message<List<Object>> batch) {
    var headers = (List<Map<String, Object>>) batch.getHeaders().get("amqp_batchedHeaders");
    List<Event> events = new ArrayList<>(batch.getPayload().size());
    for (Object item : batch.getPayload()) {
      if (item instanceof Event event) events.add(event);
      else if (batching) events.add(Event.fromEmbedded((byte[]) item));
      else events.add(Event.of((byte[]) item, headers.get(events.size())));
    }
    return events;
  }

  @Bean
  Function<Message<byte[]>, Message<byte[]>> processor() {
    return message -> {
      Event event = Event.of(message.getPayload(), message.getHeaders());
      Event result = work.apply(event);
      if (result == null) return null;
      return result == event ? message : messageOf(result);
    };
  }

  @Bean
  Consumer<Message<List<Object>>> batchProcessor(ObjectProvider<Output> outputs) {
    Output output = outputs.getIfAvailable();
    return batch -> {
      List<Event> results = new ArrayList<>(batch.getPayload().size());
      for (Event event : eventsOf(batch)) {
        Event result = work.apply(event);
        if (result != null) results.add(result);
      }
      if (!results.isEmpty()) output.sendAll(results);
    };
  }

  @Bean
  Consumer<Message<byte[]>> sink() {
    return message -> TALLY.add(List.of(Event.of(message.getPayload(), message.getHeaders())));
  }

  @Bean
  Consumer<Message<List<Object>>> batchSink() {
    return batch -> TALLY.add(eventsOf(batch));
  }

  private static void send(ApplicationContext context, long count, long perSecond) {
    Output output = context.getBeanProvider(Output.class).getIfAvailable();
    StreamBridge bridge = context.getBean(StreamBridge.class);
    Consumer<Event> one = output == null ? event -> bridge.send("output", messageOf(event)) : output::send;
    if (perSecond > 0) SENDER.paced(count, perSecond, one);
    else if (output == null) SENDER.burst(count, 1, page -> page.forEach(one));
    else SENDER.burst(count, 4, output::sendAll);
  }

  private static String obey(ApplicationContext context, String[] words) throws Exception {
    switch (words[0]) {
      case "load" -> SENDER.load(words[1]);
      case "send" -> send(context, Long.parseLong(words[1]), Long.parseLong(words[2]));
      case "work" -> work = Work.named(words[1], Boolean.parseBoolean(words[2]));
      case "compress" -> context.getBean(Output.class).compress(words[1]);
      case "expect" -> TALLY.expect(Long.parseLong(words[1]), Boolean.parseBoolean(words[2]));
      case "report" -> {
        return TALLY.report();
      }
      default -> throw new IllegalArgumentException("Unknown command " + words[0]);
    }
    return "done";
  }

  public static void main(String[] arguments) {
    ApplicationContext context = SpringApplication.run(Stage.class, arguments);
    int port = context.getEnvironment().getRequiredProperty("bench.control", Integer.class);
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      socket.setTcpNoDelay(true);
      PrintStream answers = new PrintStream(socket.getOutputStream(), true);
      BufferedReader commands = new BufferedReader(new InputStreamReader(socket.getInputStream()));
      for (String line; (line = commands.readLine()) != null; ) answers.println(obey(context, line.split("\t")));
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }
}
