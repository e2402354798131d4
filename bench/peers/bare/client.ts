import type { Received } from '../../probes/tally.ts';

/** The least that a program needs of a broker's client library. */
export interface BareClient {
  /** Resolves once the broker has confirmed them all. */
  send(destination: string, payloads: Buffer[]): Promise<unknown>;
  /** Acknowledges messages once the handler has resolved. */
  consume(destination: string, handle: (messages: Received[]) => Promise<unknown> | void): Promise<void>;
}
