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
import { formatOf, parseWithBytes, recordSize, stringifyWithBytes } from '../../../sdk/kit/messages/index.ts';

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
  readonly #writeHeaders = lastOf<Headers, string>(stringifyWithBytes);
  readonly #readHeaders = lastOf((text: string) => parseWithBytes(text) as Headers);

  constructor(keyed: KeyedState, asText: boolean) {
    this.#keyed = keyed;
    this.#summary = keyed.value<Group>('group');
    this.#messages = keyed.map<StoredMessage>('messages', { immutable: true });
    this.#numbered = keyed.map<number>('numbered');
    this.#asText = asText;
  }

  get(): Group | undefined {
    return this.#summary.get();
  }

  /** Changes `open`. Call `keep` or `remove` with the result. */
  add(open: Group | undefined, message: Message, now: number): Group {
    const { headers, key } = message;
    const sequenceSize = Number(headers.sequenceSize ?? 0) || 0;
    const group = open ?? { size: 0, bytes: 0, sequenceSize, createdAt: now, modifiedAt: now };
    const encoding = isUtf8Text(message) ? 'text' : 'base64';
    const body = encoding === 'text' ? message.text() : message.bytes().toString('base64');
    this.#messages.set(String(group.size), [body, encoding, this.#writeHeaders(headers), key ?? null]);
    const number = numberOf(message);
    if (number !== undefined && this.#numbered.get(number) === undefined)
      this.#numbered.set(number, group.size);
    group.size++;
    group.bytes += costOf(message);
    group.modifiedAt = now;
    return group;
  }

  /** Whether the group has this numbered part already. */
  has(message: Message): boolean {
    const number = numberOf(message);
    const at = number === undefined ? undefined : this.#numbered.get(number);
    return at !== undefined && this.message(at).bytes().equals(message.bytes());
  }

  keep(group: Group, deadline: number | undefined): void {
    const { timerAt = Infinity } = group;
    if (deadline !== undefined && deadline < timerAt) {
      if (group.timerAt !== undefined) this.#keyed.deleteTimer(timerAt);
      this.#keyed.setTimer((group.timerAt = deadline));
    }
    this.#summary.set(group);
  }

  remove({ timerAt }: Group, messages: readonly Message[]): void {
    messages.forEach((message, at) => {
      this.#messages.delete(String(at));
      const number = numberOf(message);
      if (number !== undefined) this.#numbered.delete(number);
    });
    if (timerAt !== undefined) this.#keyed.deleteTimer(timerAt);
    this.#summary.delete();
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
