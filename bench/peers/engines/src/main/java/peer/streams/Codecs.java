package peer.streams;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import peer.Json;
import peer.Nexmark.FullBid;
import peer.Nexmark.Heat;

/** JSON for the topics, and binary forms for the state that is read and written for every event. */
final class Codecs {
  static final Serde<FullBid> BID = of(Codecs::writeBid, bytes -> readBid(ByteBuffer.wrap(bytes)));
  static final Serde<Heat> HEAT = of(Codecs::writeHeat, bytes -> readHeat(ByteBuffer.wrap(bytes)));

  private Codecs() {}

  static <T> Serde<T> json(Class<T> type) {
    return of(Json::write, Json.reader(type));
  }

  private static <T> Serde<T> of(Function<T, byte[]> write, Function<byte[], T> read) {
    return Serdes.serdeFrom(
        (topic, value) -> value == null ? null : write.apply(value),
        (topic, bytes) -> bytes == null ? null : read.apply(bytes));
  }

  private static byte[] writeBid(FullBid bid) {
    byte[] extra = bid.extra.getBytes(UTF_8);
    ByteBuffer buffer = ByteBuffer.allocate(4 * Long.BYTES + extra.length);
    buffer.putLong(bid.auction).putLong(bid.bidder).putLong(bid.price).putLong(bid.dateTime);
    return buffer.put(extra).array();
  }

  private static FullBid readBid(ByteBuffer buffer) {
    FullBid bid = new FullBid();
    bid.auction = buffer.getLong();
    bid.bidder = buffer.getLong();
    bid.price = buffer.getLong();
    bid.dateTime = buffer.getLong();
    bid.extra = new String(buffer.array(), buffer.position(), buffer.remaining(), UTF_8);
    return bid;
  }

  private static byte[] writeHeat(Heat heat) {
    ByteBuffer buffer = ByteBuffer.allocate(3 * Long.BYTES);
    return buffer.putLong(heat.start()).putLong(heat.auction()).putLong(heat.bids()).array();
  }

  private static Heat readHeat(ByteBuffer buffer) {
    return new Heat(buffer.getLong(), buffer.getLong(), buffer.getLong());
  }
}
