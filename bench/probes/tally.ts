import { crc32 } from 'node:zlib';
import { type Commands, micros } from './control.ts';

/** A paced message starts with this many digits, the time at which it was sent. */
export const STAMP_BYTES = 16;

/** A sum, so that it does not depend on the order of arrival. */
export const addToChecksum = (checksum: number, payload: Buffer) => (checksum + crc32(payload)) >>> 0;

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

  function add(payloads: Buffer[]): void {
    const now = micros();
    for (const payload of payloads) {
      if (tally.stamped) tally.latencies.push(now - Number(payload.toString('latin1', 0, STAMP_BYTES)));
      tally.checksum = addToChecksum(tally.checksum, tally.stamped ? payload.subarray(STAMP_BYTES) : payload);
    }
    tally.count += payloads.length;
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
