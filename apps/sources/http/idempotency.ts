// Sends a request that has an Idempotency-Key once, however often it comes. The key is committed with its message.
import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import {
  type AppContext,
  describeError,
  failureKind,
  type Message,
  type Provenance,
  type SourceRun,
} from '../../../sdk/index.ts';
import type { Lines } from './json-lines.ts';
import { identityOf } from './request-message.ts';

const MAX_ID_LENGTH = 255;

const digestOf = (text: string, bytes: Uint8Array | string = '') =>
  createHash('sha256').update(text).update(bytes).digest('base64url').slice(0, 22);

/** The standard puts the key in quotes, and most senders do not. */
function keyOf({ headers }: IncomingMessage): string | undefined {
  return (headers['idempotency-key'] as string | undefined)?.replace(/^"(.*)"$/, '$1');
}

export class IdempotencyKeys {
  readonly #windowMs: number;
  readonly #context: AppContext;
  /** A repeat gets the answer of the request that is under way. */
  readonly #underWay = new Map<string, Promise<void>>();
  /** Set by the first key, so that a source which never gets one stores nothing in the broker. */
  #hasState: Promise<boolean> | undefined;
  #isLimited = false;

  constructor(windowMs: number, context: AppContext) {
    this.#windowMs = windowMs;
    this.#context = context;
    if (windowMs === 0) this.#limit('It ignores Idempotency-Key, since --idempotency-window is 0.');
    if (context.instance.count > 1)
      this.#limit('Each of its instances knows only the Idempotency-Keys that it took.');
  }

  /** Resolves once the broker holds the message, or else its `lines`, from this request or an earlier one. */
  send(request: IncomingMessage, message: Message, run: SourceRun, lines?: Lines): Promise<void> {
    const key = this.#windowMs > 0 ? keyOf(request) : undefined;
    if (!key) {
      this.#limit('A request came without an Idempotency-Key, so its repeat would not be recognised.');
      return run.emit(lines?.messages ?? message);
    }
    // A sender that uses one key for different requests must lose none of them.
    const name = digestOf(
      `${key}\n${request.method} ${request.url}\n${identityOf(request, message)}\n`,
      message.bytes(),
    );
    let sending = this.#underWay.get(name);
    if (!sending) {
      const id = key.length > MAX_ID_LENGTH ? digestOf(key) : key;
      sending = this.#sendOnce(
        name,
        lines?.messages ?? message,
        { id, offsets: lines?.numbers },
        run,
      ).finally(() => this.#underWay.delete(name));
      this.#underWay.set(name, sending);
    }
    return sending;
  }

  async #sendOnce(
    name: string,
    messages: Message | Message[],
    provenance: Provenance,
    run: SourceRun,
  ): Promise<void> {
    const { state } = this.#context;
    if (!(await (this.#hasState ??= this.#openState()))) return run.emit(messages, provenance);
    // After a failed commit the stage stops, and its state may hold keys that are not durable.
    run.signal.throwIfAborted();
    if (state.get(name)) return this.#context.count('repeats');
    state.set(name, 1, { lifetimeMs: this.#windowMs });
    await run.commit(messages, provenance);
  }

  async #openState(): Promise<boolean> {
    try {
      await this.#context.state.commit();
      return true;
    } catch (error) {
      if (failureKind(error) !== 'permanent') {
        this.#hasState = undefined;
        throw error;
      }
      this.#limit(`It cannot store Idempotency-Keys: ${describeError(error)}`);
      return false;
    }
  }

  #limit(reason: string): void {
    if (!this.#isLimited) this.#context.atLeastOnce(reason);
    this.#isLimited = true;
  }
}
