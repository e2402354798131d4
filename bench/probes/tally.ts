import { crc32 } from 'node:zlib';
import { type Commands, micros } from './control.ts';

/** A paced message starts with this many digits, the time at which it was sent. */
export const STAMP_BYTES = 16;

/** What a message carries besides its payload. One that came over HTTP has its key in a header. */
export interface Envelope {
  key?: string;
  headers?: Readonly<Record<string, unknown>>;
}

export interface Received extends Envelope {
  bytes(): Buffer;
}

/** Goes on with Java's hash of a string. What is absent, or is not text, adds nothing. */
function hashed(hash: number, text: unknown): number {
  if (typeof text !== 'string') return hash;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return hash;
}

/** A sum, so that the order of arrival does not matter. The XOR ties a key and headers to their own payload. */
export function addToChecksum(checksum: number, payload: Buffer, { key, headers }: Envelope): number {
  const envelope = hashed(hashed(hashed(0, key ?? headers?.key), headers?.traceparent), headers?.origin);
  return (checksum + (crc32(payload) ^ envelope)) >>> 0;
}

/** A sink's work: it counts and checksums, and reports once the expected number has come. */
export function createTally() {
  const fresh = (expected: number, stamped: boolean) => ({
    expected,
    stamped,
    count: 0,
    checksum: 0,
    lastAt: 0,
    latencies: [] as number[],
  });
  let tally = fresh(0, false);
  let onComplete = () => {};

  function add(messages: readonly Received[]): void {
    const now = micros();
    for (const message of messages) {
      const bytes = message.bytes();
      if (tally.stamped) tally.latencies.push(now - Number(bytes.toString('latin1', 0, STAMP_BYTES)));
      const payload = tally.stamped ? bytes.subarray(STAMP_BYTES) : bytes;
      tally.checksum = addToChecksum(tally.checksum, payload, message);
    }
    tally.count += messages.length;
    tally.lastAt = micros();
    if (tally.count >= tally.expected) onComplete();
  }

  const commands: Commands = {
    expect(count, stamped) {
      tally = fresh(Number(count), stamped === 'true');
    },
    async report() {
      if (tally.count < tally.expected) await new Promise<void>((resolve) => (onComplete = resolve));
      return [tally.count, tally.checksum, tally.lastAt, tally.latencies.join()].join(' ');
    },
  };
  return { add, commands };
}
