package peer.optional;

import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerRequest;
import org.springframework.web.reactive.function.server.ServerResponse;
import peer.Event;
import peer.Output;
import reactor.core.publisher.Mono;

/** WebFlux, as in Spring's own `http` source, but answering only once the broker has confirmed. */
@Configuration
class Ingest {
  @Bean
  RouterFunction<ServerResponse> routes(Output output) {
    return RouterFunctions.route()
        .POST(
            "/",
            request ->
                request
                    .bodyToMono(byte[].class)
                    .flatMap(body -> Mono.fromFuture(output.send(eventOf(body, request.headers()))))
                    .then(ServerResponse.accepted().build()))
        .build();
  }

  private static Event eventOf(byte[] body, ServerRequest.Headers headers) {
    byte[] key = Event.bytes(headers.firstHeader(Event.KEY));
    return new Event(body, key, Event.bytes(headers.firstHeader(Event.TRACE)), null);
  }
}
