package peer.optional;

import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerResponse;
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
                    .flatMap(body -> Mono.fromFuture(output.send(body)))
                    .then(ServerResponse.accepted().build()))
        .build();
  }
}
