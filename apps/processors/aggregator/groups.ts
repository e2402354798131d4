// The open groups, in memory and in the stage's state.
import { parseWithBytes, stringifyWithBytes } from '../../../binders/header-json.ts';
import { type Headers, Message } from '../../../binders/message.ts';
import { recordSize } from '../../../binders/wire.ts';
import { parseJson } from '../../../dsl/expression/json.ts';
import type { State } from '../../../sdk/define.ts';

/** What keeping a message costs beside its own bytes, so that many small ones are bounded too. */
const OVERHEAD_BYTES = 256;

export interface Group {
  id: string;
  messages: Message[];
  /** The messages as expressions see them. */
  views: { payload: unknown; headers: Headers }[];
  /** Their keys in the state. */
  entries: string[];
  bytes: number;
  createdAt: number;
  modifiedAt: number;
  /** The first message with each `sequenceNumber`. */
  numbered: Map<unknown, Message>;
}

interface Entry {
  group: string;
  at: number;
  base64: string;
  headers: string;
  key?: string;
}

export const costOf = (message: Message) => recordSize(message) + OVERHEAD_BYTES;

/** Each message is an entry of its own, so adding one costs the same however large its group. */
export class Groups {
  readonly open = new Map<string, Group>();
  bytes = 0;
  readonly #state: State;
  readonly #asText: boolean;
  #lastEntry = 0;
  /** The messages of a batch mostly share their headers. */
  #last: { headers: Headers; json: string } | undefined;

  constructor(state: State, asText: boolean) {
    this.#state = state;
    this.#asText = asText;
  }

  load(): void {
    for (const number of [...this.#state.keys()].map(Number).sort((a, b) => a - b)) {
      const { group, at, base64, headers, key } = this.#state.get<Entry>(String(number))!;
      const message = new Message(Buffer.from(base64, 'base64'), parseWithBytes(headers) as Headers, key);
      this.#hold(group, message, at, String((this.#lastEntry = number)));
    }
  }

  add(id: string, message: Message): Group {
    const { headers, key } = message;
    // A copy, since a range would keep its whole record in memory.
    const bytes = Buffer.from(message.bytes());
    if (this.#last?.headers !== headers) this.#last = { headers, json: stringifyWithBytes(headers) };
    const entry = {
      group: id,
      at: Date.now(),
      base64: bytes.toString('base64'),
      headers: this.#last.json,
      key,
    };
    this.#state.set(String(++this.#lastEntry), entry satisfies Entry);
    return this.#hold(id, new Message(bytes, headers, key), entry.at, String(this.#lastEntry));
  }

  remove(group: Group): void {
    for (const entry of group.entries) this.#state.delete(entry);
    this.open.delete(group.id);
    this.bytes -= group.bytes;
  }

  #hold(id: string, message: Message, at: number, entry: string): Group {
    let group = this.open.get(id);
    if (!group) {
      group = {
        id,
        messages: [],
        views: [],
        entries: [],
        bytes: 0,
        createdAt: at,
        modifiedAt: at,
        numbered: new Map(),
      };
      this.open.set(id, group);
    }
    const { headers } = message;
    const cost = costOf(message);
    group.messages.push(message);
    group.views.push({ payload: this.#payloadOf(message), headers });
    group.entries.push(entry);
    if (!group.numbered.has(headers.sequenceNumber)) group.numbered.set(headers.sequenceNumber, message);
    group.modifiedAt = at;
    group.bytes += cost;
    this.bytes += cost;
    return group;
  }

  #payloadOf(message: Message): unknown {
    const { payload } = message;
    const parsed = typeof payload === 'string' && /^\s*\{/.test(payload) ? parseJson(payload) : undefined;
    return parsed ?? (this.#asText ? payload : message.bytes());
  }
}
