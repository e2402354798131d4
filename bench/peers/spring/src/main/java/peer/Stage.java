package peer;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.beans.factory.ObjectProvider;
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
  private static volatile Work work = Work.PASS_THROUGH;

  /** The machine's monotonic clock, which Node reads too. */
  static long micros() {
    return System.nanoTime() / 1000;
  }

  @Bean
  Function<Message<byte[]>, Message<byte[]>> processor() {
    return message -> {
      byte[] payload = work.apply(message.getPayload());
      if (payload == null) return null;
      if (payload == message.getPayload() && work.headers().isEmpty()) return message;
      return MessageBuilder.withPayload(payload).copyHeaders(message.getHeaders()).copyHeaders(work.headers()).build();
    };
  }

  @Bean
  Consumer<Message<List<byte[]>>> batchProcessor(ObjectProvider<Output> outputs) {
    Output output = outputs.getIfAvailable();
    return batch -> {
      List<byte[]> results = new ArrayList<>(batch.getPayload().size());
      for (byte[] payload : batch.getPayload()) {
        byte[] result = work.apply(payload);
        if (result != null) results.add(result);
      }
      if (!results.isEmpty()) output.sendAll(results, work.headers());
    };
  }

  @Bean
  Consumer<byte[]> sink() {
    return payload -> TALLY.add(List.of(payload));
  }

  @Bean
  Consumer<Message<List<byte[]>>> batchSink() {
    return batch -> TALLY.add(batch.getPayload());
  }

  private static void send(ApplicationContext context, long count, long perSecond) {
    Output output = context.getBeanProvider(Output.class).getIfAvailable();
    StreamBridge bridge = context.getBean(StreamBridge.class);
    Consumer<byte[]> one = output == null ? payload -> bridge.send("output", payload) : output::send;
    if (perSecond > 0) SENDER.paced(count, perSecond, one);
    else if (output == null) SENDER.burst(count, 1, page -> page.forEach(one));
    else SENDER.burst(count, 4, page -> output.sendAll(page, Map.of()));
  }

  private static String obey(ApplicationContext context, String[] words) throws Exception {
    switch (words[0]) {
      case "load" -> SENDER.load(words[1]);
      case "send" -> send(context, Long.parseLong(words[1]), Long.parseLong(words[2]));
      case "work" -> work = Work.valueOf(words[1].toUpperCase(Locale.ROOT).replace('-', '_'));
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
