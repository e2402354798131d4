package peer.optional;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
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
  public void sendAll(List<byte[]> payloads, Map<String, String> headers) {
    BatchingStrategy batches = new SimpleBatchingStrategy(payloads.size(), BATCH_BYTES, 0);
    template.invoke(
        channel -> {
          for (byte[] payload : payloads) {
            Message message = message(payload, headers);
            MessageBatch full =
                batching ? batches.addToBatch(exchange, exchange, message) : new MessageBatch(exchange, exchange, message);
            if (full != null) channel.send(exchange, exchange, framed(full.message()));
          }
          for (MessageBatch rest : batches.releaseBatches()) channel.send(exchange, exchange, framed(rest.message()));
          channel.waitForConfirmsOrDie(CONFIRM_TIMEOUT_MS);
          return null;
        });
  }

  @Override
  public CompletableFuture<?> send(byte[] payload) {
    CorrelationData correlation = new CorrelationData();
    template.send(exchange, exchange, framed(message(payload, Map.of())), correlation);
    return correlation
        .getFuture()
        .thenAccept(
            confirm -> {
              if (!confirm.ack()) throw new IllegalStateException("RabbitMQ refused a message.");
            });
  }

  /** The strategy leaves a lone message as it is, and a batch listener would not be given that as a list. */
  private Message framed(Message message) {
    MessageProperties properties = message.getMessageProperties();
    if (!batching || properties.getHeaders().containsKey(MessageProperties.SPRING_BATCH_FORMAT)) return message;
    properties.setHeader(MessageProperties.SPRING_BATCH_FORMAT, MessageProperties.BATCH_FORMAT_LENGTH_HEADER4);
    byte[] body = message.getBody();
    return new Message(ByteBuffer.allocate(4 + body.length).putInt(body.length).put(body).array(), properties);
  }

  private static Message message(byte[] payload, Map<String, String> headers) {
    MessageProperties properties = new MessageProperties();
    properties.setContentType(MessageProperties.CONTENT_TYPE_JSON);
    headers.forEach(properties::setHeader);
    return new Message(payload, properties);
  }
}
