package peer.optional;

import com.github.luben.zstd.Zstd;
import net.jpountz.lz4.LZ4Factory;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.MessageListenerContainer;
import org.springframework.cloud.stream.config.ListenerContainerCustomizer;
import org.springframework.stereotype.Component;

/** LZ4 and zstd for whole batches. Spring's own post-processors have only deflate, which is slower than either. */
@Component
class RabbitInput implements ListenerContainerCustomizer<MessageListenerContainer> {
  private static final String KIND = "compression";
  private static final String SIZE = "uncompressedSize";
  private static final LZ4Factory LZ4 = LZ4Factory.fastestInstance();

  @Override
  public void configure(MessageListenerContainer container, String destination, String group) {
    ((AbstractMessageListenerContainer) container).addAfterReceivePostProcessors(RabbitInput::decompressed);
  }

  static Message compressed(Message batch, String kind) {
    if (kind.equals("none")) return batch;
    byte[] body = batch.getBody();
    MessageProperties properties = batch.getMessageProperties();
    properties.setHeader(KIND, kind);
    properties.setHeader(SIZE, body.length);
    return new Message(kind.equals("lz4") ? LZ4.fastCompressor().compress(body) : Zstd.compress(body, 1), properties);
  }

  private static Message decompressed(Message batch) {
    MessageProperties properties = batch.getMessageProperties();
    Object kind = properties.getHeader(KIND);
    if (kind == null) return batch;
    byte[] body = new byte[properties.<Integer>getHeader(SIZE)];
    if (kind.equals("lz4")) LZ4.safeDecompressor().decompress(batch.getBody(), body);
    else Zstd.decompress(body, batch.getBody());
    return new Message(body, properties);
  }
}
