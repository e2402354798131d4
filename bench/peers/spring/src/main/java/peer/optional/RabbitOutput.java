package peer.optional;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.batch.BatchingStrategy;
import org.springframework.amqp.rabbit.batch.MessageBatch;
import org.springframework.amqp.rabbit.batch.SimpleBatchingStrategy;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.stereotype.Component;
import peer.Event;
import peer.Output;

/** Batches as the binder's `batchingEnabled` does, but sends the last batch at once and waits for the broker. */
@Component
@ConditionalOnProperty("bench.output")
class RabbitOutput implements Output {
  private static final int BATCH_BYTES = 256 * 1024;
  private static final long CONFIRM_TIMEOUT_MS = 60_000;

  private final RabbitTemplate template;
  private final String exchange;
  private final boolean batching;
  private volatile String compression = "none";

  RabbitOutput(
      ConnectionFactory connections,
      @Value("${bench.output}") String exchange,
      @Value("${bench.batching}") boolean batching) {
    this.exchange = exchange;
    this.batching = batching;
    template = new RabbitTemplate(connections);
    template.setUsePublisherConnection(true);
  }

  @Override
  public void compress(String kind) {
    compression = kind;
  }

  @Override
  public void sendAll(List<Event> events) {
    BatchingStrategy batches = new SimpleBatchingStrategy(events.size(), BATCH_BYTES, 0);
    template.invoke(
        channel -> {
          for (Event event : events) {
            Message message = message(event);
            MessageBatch full =
                batching ? batches.addToBatch(exchange, exchange, message) : new MessageBatch(exchange, exchange, message);
            if (full != null) channel.send(exchange, exchange, packed(full.message()));
          }
          for (MessageBatch rest : batches.releaseBatches()) channel.send(exchange, exchange, packed(rest.message()));
          channel.waitForConfirmsOrDie(CONFIRM_TIMEOUT_MS);
          return null;
        });
  }

  @Override
  public CompletableFuture<?> send(Event event) {
    CorrelationData correlation = new CorrelationData();
    template.send(exchange, exchange, framed(message(event)), correlation);
    return correlation
        .getFuture()
        .thenAccept(
            confirm -> {
              if (!confirm.ack()) throw new IllegalStateException("RabbitMQ refused a message.");
            });
  }

  private Message packed(Message batch) {
    return RabbitInput.compressed(framed(batch), compression);
  }

  /** The strategy leaves a lone message as it is, and a batch listener would not be given that as a list. */
  private Message framed(Message message) {
    MessageProperties properties = message.getMessageProperties();
    if (!batching || properties.getHeaders().containsKey(MessageProperties.SPRING_BATCH_FORMAT)) return message;
    properties.setHeader(MessageProperties.SPRING_BATCH_FORMAT, MessageProperties.BATCH_FORMAT_LENGTH_HEADER4);
    byte[] body = message.getBody();
    return new Message(ByteBuffer.allocate(4 + body.length).putInt(body.length).put(body).array(), properties);
  }

  private Message message(Event event) {
    MessageProperties properties = new MessageProperties();
    properties.setContentType(MessageProperties.CONTENT_TYPE_JSON);
    if (batching) return new Message(event.embedded(), properties);
    properties.setHeaders(event.headers());
    return new Message(event.payload(), properties);
  }
}
