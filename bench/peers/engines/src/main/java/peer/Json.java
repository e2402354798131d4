package peer;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.Function;

public final class Json {
  static final ObjectMapper MAPPER =
      new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  private Json() {}

  /** Builds only the fields that the type has, and skips the rest. */
  public static <T> Function<byte[], T> reader(Class<T> type) {
    ObjectReader reader = MAPPER.readerFor(type);
    return bytes -> {
      try {
        return reader.readValue(bytes);
      } catch (IOException failure) {
        throw new UncheckedIOException(failure);
      }
    };
  }

  public static byte[] write(Object value) {
    try {
      return MAPPER.writeValueAsBytes(value);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
