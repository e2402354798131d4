import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/** Runs Debezium's embedded engine with the properties given as name=value, and prints each event on a line. */
public class Capture {
  public static void main(String[] arguments) {
    Properties properties = new Properties();
    for (String argument : arguments) {
      String[] parts = argument.split("=", 2);
      properties.setProperty(parts[0], parts[1]);
    }
    boolean printsKeys = Boolean.getBoolean("keys");
    PrintStream out = new PrintStream(
        new BufferedOutputStream(new FileOutputStream(FileDescriptor.out), 1 << 16), false, StandardCharsets.UTF_8);
    DebeziumEngine.create(Json.class)
        .using(properties)
        .using((isSuccess, message, error) -> {
          System.err.println(message);
          if (error != null) error.printStackTrace();
          Runtime.getRuntime().halt(isSuccess ? 0 : 1);
        })
        .notifying((events, committer) -> {
          for (ChangeEvent<String, String> event : events) {
            out.println(printsKeys ? "[\"" + event.destination() + "\"," + event.key() + "," + event.value() + "]" : event.value());
            committer.markProcessed(event);
          }
          out.flush();
          committer.markBatchFinished();
        })
        .build()
        .run();
  }
}
