// Spans for messages whose W3C `traceparent` is sampled. Loaded only when an endpoint is set.
import { ROOT_CONTEXT, type Span, SpanKind, SpanStatusCode, trace, TraceFlags } from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Message } from '../../core/message.ts';
import { describeError } from '../../core/diagnostic.ts';
import type { ProcessorHandler, SinkHandler } from '../../sdk/define.ts';
import type { Logger } from '../../core/logger.ts';
import { Outputs } from './outputs.ts';

const SAMPLED_TRACEPARENT = /^00-([\da-f]{32})-([\da-f]{16})-[\da-f][13579bdf]$/;
const EXPORT_DELAY_MS = 1000;
const EXPORT_TIMEOUT_MS = 3000;
/** Spans beyond this are lost rather than slowing the stream. */
const MAX_WAITING_SPANS = 4096;

/** The URL of a path under a base URL, which may end in that path already. */
const under = (base: string, path: string) => base.replace(new RegExp(`(${path})?/?$`), path);

function warningOfFailures(exporter: SpanExporter, collector: string, log: Logger): SpanExporter {
  let isFailing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !isFailing)
          log.warn(`Cannot send spans to ${collector}: ${describeError(result.error)}`);
        isFailing = result.error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}

export async function openTracer(
  { otlpEndpoint, zipkinEndpoint }: { otlpEndpoint?: string; zipkinEndpoint?: string },
  stage: string,
  log: Logger,
): Promise<Tracer> {
  const exporters: SpanExporter[] = [];
  if (otlpEndpoint) {
    const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-http');
    const options = { url: under(otlpEndpoint, '/v1/traces'), timeoutMillis: EXPORT_TIMEOUT_MS };
    exporters.push(warningOfFailures(new OTLPTraceExporter(options), 'the OTLP collector', log));
  }
  if (zipkinEndpoint) {
    const { ZipkinExporter } = await import('@opentelemetry/exporter-zipkin');
    const url = under(zipkinEndpoint, '/api/v2/spans');
    exporters.push(warningOfFailures(new ZipkinExporter({ url }), 'Zipkin', log));
  }
  return new Tracer(exporters, stage, log);
}

export class Tracer {
  readonly #provider: BasicTracerProvider;
  readonly #spanName: string;
  readonly #log: Logger;

  constructor(exporters: SpanExporter[], stage: string, log: Logger) {
    const batching = {
      maxQueueSize: MAX_WAITING_SPANS,
      scheduledDelayMillis: EXPORT_DELAY_MS,
      exportTimeoutMillis: EXPORT_TIMEOUT_MS,
    };
    this.#provider = new BasicTracerProvider({
      resource: resourceFromAttributes({ 'service.name': stage }),
      spanProcessors: exporters.map((exporter) => new BatchSpanProcessor(exporter, batching)),
    });
    this.#spanName = `process ${stage}`;
    this.#log = log;
  }

  /** The outputs inherit a `traceparent` that names this stage's span. */
  processor(handler: ProcessorHandler): ProcessorHandler {
    return (message) => {
      const span = this.#open(message);
      if (!span) return handler(message);
      const { traceId, spanId } = span.spanContext();
      const headers = { traceparent: `00-${traceId}-${spanId}-01` };
      return this.#within([span], async () => {
        const child = message.with({ headers });
        const outputs = new Outputs();
        outputs.add(await handler(child), child);
        return outputs.list();
      });
    };
  }

  sink(handler: SinkHandler): SinkHandler {
    return (messages, batch) =>
      this.#within(
        messages.flatMap((message) => this.#open(message) ?? []),
        () => handler(messages, batch),
      );
  }

  /** Never fails, since the exporters log their own failures. */
  flush(): Promise<void> {
    return this.#provider.forceFlush().catch(() => {});
  }

  #open({ headers: { traceparent } }: Message): Span | undefined {
    const [, traceId, spanId] =
      (typeof traceparent === 'string' && SAMPLED_TRACEPARENT.exec(traceparent)) || [];
    if (!traceId || !spanId) return undefined;
    const parent = trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: TraceFlags.SAMPLED });
    return this.#provider
      .getTracer('millrace')
      .startSpan(this.#spanName, { kind: SpanKind.CONSUMER }, parent);
  }

  async #within<T>(spans: Span[], work: () => T | Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const status = { code: SpanStatusCode.ERROR, message: this.#log.redact(describeError(error)) };
      for (const span of spans) span.setStatus(status);
      throw error;
    } finally {
      for (const span of spans) span.end();
    }
  }
}
