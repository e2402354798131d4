// The open groups in the stage's state: for each key, a summary and one entry for each message.
import { isUtf8 } from 'node:buffer';
import {
  type Headers,
  type KeyedState,
  Message,
  type State,
  tryParseJson,
  VERBATIM,
} from '../../../sdk/index.ts';
import {
  formatOf,
  parseWithBytes,
  payloadJson,
  recordSize,
  stringifyWithBytes,
} from '../../../sdk/kit/messages/index.ts';
import { wakeBy } from '../../../sdk/kit/time/index.ts';

/** What holding a message in memory costs beside its own bytes, so that a group of small ones is bounded too. */
const OVERHEAD_BYTES = 256;

export interface Group {
  size: number;
  bytes: number;
  /** The header of its first message, or 0. */
  sequenceSize: number;
  createdAt: number;
  modifiedAt: number;
  /** When its timer is set for. A later deadline leaves the timer alone until it fires. */
  timerAt?: number;
  /** Set while each payload is a JSON object that parsing and writing would not change. */
  isCompact?: boolean;
}

/** A message as expressions see it. */
export interface View {
  payload: unknown;
  headers: Headers;
}

/** The headers are JSON that carries bytes. */
type StoredMessage = [body: string, encoding: 'text' | 'base64', headers: string, key: string | null];

export const costOf = (message: Message) => recordSize(message) + OVERHEAD_BYTES;

function isUtf8Text(message: Message): boolean {
  const { isText, charset } = formatOf(message.contentType);
  return isText && !charset && (typeof message.body === 'string' || isUtf8(message.bytes()));
}

/** Remembers its last result. Neighbours mostly have the same headers. */
function lastOf<From, To>(convert: (from: From) => To): (from: From) => To {
  let last: [From, To] | undefined;
  return (from) => (last?.[0] === from ? last : (last = [from, convert(from)]))[1];
}

/** Every method acts on the group of the key in hand. */
export class Groups {
  readonly #keyed: KeyedState;
  readonly #summary;
  readonly #messages;
  /** The place of the first message with each `sequenceNumber`. */
  readonly #numbered;
  readonly #asText: boolean;
  readonly #listsPayloads: boolean;
  readonly #writeHeaders = lastOf<Headers, string>(stringifyWithBytes);
  readonly #readHeaders = lastOf((text: string) => parseWithBytes(text) as Headers);

  /** `listsPayloads` says that a group is sent as the list of its payloads. */
  constructor(keyed: KeyedState, asText: boolean, listsPayloads: boolean) {
    this.#listsPayloads = listsPayloads;
    this.#keyed = keyed;
    this.#summary = keyed.value<Group>('group', { immutable: true });
    this.#messages = keyed.map<StoredMessage>('messages', { immutable: true });
    this.#numbered = keyed.map<number>('numbered');
    this.#asText = asText;
  }

  get(): Group | undefined {
    return this.#summary.get();
  }

  /** Call `keep` or `take` with the result. */
  add(open: Group | undefined, message: Message, now: number): Group {
    const { headers, key } = message;
    const size = open?.size ?? 0;
    const encoding = isUtf8Text(message) ? 'text' : 'base64';
    const body = encoding === 'text' ? message.text() : message.bytes().toString('base64');
    this.#messages.set(String(size), [body, encoding, this.#writeHeaders(headers), key ?? null]);
    const number = numberOf(message);
    if (number !== undefined && this.#numbered.get(number) === undefined) this.#numbered.set(number, size);
    const mayBeCompact = this.#listsPayloads && (!open || open.isCompact === true) && body[0] === '{';
    return {
      size: size + 1,
      bytes: (open?.bytes ?? 0) + costOf(message),
      sequenceSize: open?.sequenceSize ?? (Number(headers.sequenceSize ?? 0) || 0),
      createdAt: open?.createdAt ?? now,
      modifiedAt: now,
      timerAt: open?.timerAt,
      isCompact: mayBeCompact && !body.includes('\\') && payloadJson(message) === body,
    };
  }

  /** Whether the group has this numbered part already. */
  has(message: Message): boolean {
    const number = numberOf(message);
    const at = number === undefined ? undefined : this.#numbered.get(number);
    return at !== undefined && this.message(at).bytes().equals(message.bytes());
  }

  /** Changes the group, which must not be the one that `get` gave. */
  keep(group: Group, deadline = Infinity): void {
    group.timerAt = wakeBy(this.#keyed, group.timerAt, deadline);
    this.#summary.set(group);
  }

  /** Removes the group, and gives its messages. */
  take({ size, timerAt }: Group): Message[] {
    const messages: Message[] = [];
    for (let at = 0; at < size; at++) {
      messages.push(this.message(at));
      this.#messages.delete(String(at));
      const number = numberOf(messages[at]!);
      if (number !== undefined) this.#numbered.delete(number);
    }
    if (timerAt !== undefined) this.#keyed.deleteTimer(timerAt);
    this.#summary.delete();
    return messages;
  }

  message(at: number): Message {
    const [body, encoding, headers, key] = this.#messages.get(String(at))!;
    return new Message(
      encoding === 'text' ? body : Buffer.from(body, 'base64'),
      this.#readHeaders(headers),
      key ?? undefined,
    );
  }

  messages({ size }: Group): Message[] {
    return Array.from({ length: size }, (_, at) => this.message(at));
  }

  /** Throws if text is asked for and the payload is none. Otherwise, one that is wrongly labelled as text stays bytes. */
  readonly viewOf = (message: Message): View => {
    const isBytes = !this.#asText && !formatOf(message.contentType).charset && !isUtf8Text(message);
    const payload = isBytes ? message.bytes() : message.payload;
    const parsed =
      typeof payload === 'string' && /^\s*\{/.test(payload) ? tryParseJson(payload, VERBATIM) : undefined;
    return { payload: parsed ?? (this.#asText ? payload : message.bytes()), headers: message.headers };
  };
}

function numberOf({ headers: { sequenceNumber } }: Message): string | undefined {
  return sequenceNumber === undefined ? undefined : stringifyWithBytes(sequenceNumber);
}

/** Takes out of the state the messages that version 0.1.0 stored, in the order that they came. */
export function* takeOldMessages(state: State): Iterable<{ group: string; message: Message; time: number }> {
  for (const name of [...state.keys()].sort((one, other) => Number(one) - Number(other))) {
    const { group, times, messages } = state.get<{ group: string; times: number[]; messages: string }>(name)!;
    const stored = parseWithBytes(messages) as [string | Buffer, Headers, string | null][];
    for (const [at, [body, headers, key]] of stored.entries()) {
      yield { group, message: new Message(body, headers, key ?? undefined), time: times[at]! };
    }
    state.delete(name);
  }
}
