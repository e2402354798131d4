package peer;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.Socket;

/** A stream processor that runs one job at a time, as bench/contestants/engines.ts tells it to. */
public interface Engine {
  /** Starts the job, and gives what stops it. */
  AutoCloseable start(Job job) throws Exception;

  /** Answers each line of tab-separated words with one line. Any failure ends the process. */
  default void obey(int port) {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      socket.setTcpNoDelay(true);
      var answers = new PrintStream(socket.getOutputStream(), true);
      var commands = new BufferedReader(new InputStreamReader(socket.getInputStream()));
      AutoCloseable running = null;
      for (String line; (line = commands.readLine()) != null; answers.println("done")) {
        String[] words = line.split("\t");
        switch (words[0]) {
          case "start" -> running = start(Json.MAPPER.readValue(words[1], Job.class));
          case "stop" -> {
            running.close();
            running = null;
            System.gc();
          }
          default -> throw new IllegalArgumentException("Unknown command " + words[0]);
        }
      }
    } catch (Exception failure) {
      exit(failure);
    }
  }

  static void exit(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
