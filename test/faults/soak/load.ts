// Numbered, keyed messages, posted in pages. Each sender has keys of its own, and repeats a page until it is accepted.
import { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { post } from '../../support/traffic.ts';
import { seeded } from './random.ts';

const SENDERS = 8;
const KEYS_PER_SENDER = 4;
export const KEYS = SENDERS * KEYS_PER_SENDER;
const MAX_PAGE = 100;
const TRICKLE_MS = 2000;
const RETRY_MS = 200;
/** In a burst, a sender waits while it is this many ids ahead of the slowest. */
export const MAX_LEAD = 2000;

/** A message follows from its id alone. Most are about 150 bytes, and one in 5,003 is 100 KB. */
export function messageOf(id: number) {
  const length = id % 5003 === 17 ? 100_000 : id % 199;
  return { id, key: `k${id % KEYS}`, previous: id - KEYS, text: ''.padEnd(length, `${id}é"`) };
}

/** A trickle all the time, and as much as the source takes during a burst. */
export class Load {
  accepted = 0;
  /** For each sender, the first id that it has not yet tried to send. */
  readonly #next = Array.from({ length: SENDERS }, (_, sender) => sender);
  /** For each sender, the first id that has not been accepted. */
  readonly #unaccepted = [...this.#next];
  readonly #agent = new Agent({ keepAlive: true });
  readonly #sending: Promise<unknown>;
  readonly #sendsKeys: boolean;
  #credit = 0;
  #phase: 'sending' | 'finishing' | 'abandoned' = 'sending';
  #idle = new AbortController();

  /** With `sendsKeys`, each page has an Idempotency-Key. */
  constructor(url: string, seed: string, { sendsKeys = false } = {}) {
    this.#sendsKeys = sendsKeys;
    this.#sending = Promise.all(this.#next.map((sender) => this.#send(url, sender, `${seed} ${sender}`)));
  }

  wasSent(id: number): boolean {
    return Number.isInteger(id) && id >= 0 && id < this.#next[id % SENDERS]!;
  }

  /** For each key, an id that is yet to be sent. */
  upcoming(): number[] {
    return this.#next.flatMap((id) => Array.from({ length: KEYS_PER_SENDER }, (_, at) => id + at * SENDERS));
  }

  /** For each key, the last id that was sent. */
  latest(): number[] {
    return this.upcoming().map((id) => id - KEYS);
  }

  /** Even with no messages to add, it makes every sender send its next page at once. */
  burst(messages: number): void {
    this.#credit += messages;
    this.#idle.abort();
    this.#idle = new AbortController();
  }

  /** Resolves once every burst is sent and every page is accepted. So all ids that were sent must then arrive. */
  async finish(): Promise<void> {
    this.#phase = 'finishing';
    this.#idle.abort();
    await this.#sending;
  }

  async abandon(): Promise<void> {
    this.#phase = 'abandoned';
    this.#idle.abort();
    this.#agent.destroy();
    await this.#sending;
  }

  async #send(url: string, sender: number, seed: string): Promise<void> {
    const random = seeded(seed);
    const isAbandoned = () => this.#phase === 'abandoned';
    while (!isAbandoned() && (this.#phase === 'sending' || this.#credit > 0)) {
      if (this.#credit > 0 && this.#next[sender]! > Math.min(...this.#unaccepted) + MAX_LEAD) {
        await sleep(5);
        continue;
      }
      const { signal } = this.#idle;
      const size = this.#credit > 0 ? random.between(1, MAX_PAGE) : KEYS_PER_SENDER;
      this.#credit = Math.max(0, this.#credit - size);
      const first = this.#next[sender]!;
      this.#next[sender] = first + size * SENDERS;
      const page = JSON.stringify(Array.from({ length: size }, (_, at) => messageOf(first + at * SENDERS)));
      const headers = this.#sendsKeys ? { 'idempotency-key': `page-${first}` } : {};
      while ((await post(url, page, this.#agent, 'application/json', headers)) !== 202) {
        await sleep(RETRY_MS);
        if (isAbandoned()) return;
      }
      this.accepted += size;
      this.#unaccepted[sender] = this.#next[sender]!;
      if (this.#credit === 0) await sleep(TRICKLE_MS, null, { signal }).catch(() => {});
    }
  }
}
