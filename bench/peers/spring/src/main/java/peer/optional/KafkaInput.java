package peer.optional;

import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.converter.BatchMessagingMessageConverter;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.GenericMessage;
import org.springframework.stereotype.Component;
import peer.Event;

/** Gives a batch listener its events directly. Spring's own converter builds a map of headers for each record. */
@Component
class KafkaInput extends BatchMessagingMessageConverter {
  @Override
  public Message<?> toMessage(
      List<ConsumerRecord<?, ?>> records, Acknowledgment acknowledgment, Consumer<?, ?> consumer, Type type) {
    List<Event> events = new ArrayList<>(records.size());
    for (ConsumerRecord<?, ?> record : records) {
      byte[] trace = header(record, Event.TRACE);
      events.add(new Event((byte[]) record.value(), (byte[]) record.key(), trace, header(record, Event.ORIGIN)));
    }
    return new GenericMessage<>(events);
  }

  private static byte[] header(ConsumerRecord<?, ?> record, String name) {
    Header header = record.headers().lastHeader(name);
    return header == null ? null : header.value();
  }
}
