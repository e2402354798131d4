// Values on their way between the steps of a pipe.
import { DEFAULT_HEADERS, Message } from '../../binders/message.ts';

/** Stands for a value whose size is unknown, so that a link holds a bounded number of them. */
const NOMINAL_BODY = Buffer.alloc(2048);
const TEXT_HEADERS = { contentType: 'text/plain' };
const BYTES_HEADERS = { contentType: 'application/octet-stream' };

function bodyOf(value: unknown): Buffer | string | undefined {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  return typeof value === 'string' ? value : undefined;
}

/** Takes a value from one function to the next as it is, so that a Date or an instance of a class stays one. */
export class Carrier extends Message {
  readonly value: unknown;

  /** It has no key, so that values of one key may be worked on at once. */
  constructor(value: unknown, origin: Message | undefined) {
    const sized = value instanceof Message ? value.bytes() : bodyOf(value);
    super(sized ?? NOMINAL_BODY, origin?.headers ?? DEFAULT_HEADERS);
    this.value = value;
  }
}

export const valueOf = (message: Message): unknown => (message instanceof Carrier ? message.value : message);

/** The value as an app takes it. It keeps the headers of the message that it came from. */
export function toMessage(value: unknown, origin: Message | undefined): Message {
  if (value instanceof Message) return value;
  const { contentType } =
    typeof value === 'string' ? TEXT_HEADERS : value instanceof Uint8Array ? BYTES_HEADERS : DEFAULT_HEADERS;
  return (origin ?? NOTHING).with({ payload: value, headers: { contentType } });
}

const NOTHING = new Message('');
