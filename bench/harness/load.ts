import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { variedJson } from '../../apps/sources/load-generator/varied-json.ts';
import { addToChecksum } from '../probes/tally.ts';
import { irregularEvents } from './events.ts';
import { ORDER_WORK, WORK, type Work, type WorkName } from './work.ts';

/** Far more than a batch holds, so that no compressor sees a message twice. */
const POOL = 8191;
const MAX_POOL_BYTES = 8_000_000;

export const IRREGULAR = 'irregular events';

/** Irregular events with keys and trace headers, or else uniform orders of this many bytes with neither. */
export type Payloads = typeof IRREGULAR | number;

export interface Totals {
  count: number;
  checksum: number;
}

export interface Sample {
  payload: string;
  key?: string;
  headers?: Record<string, string>;
}

/** The messages that every contestant's source cycles through, and the middle stage's work on them. */
export interface Load {
  name: string;
  payloads: Payloads;
  workName: WorkName;
  work: Work;
  messages: Sample[];
  meanBytes: number;
  /** Holds a message a line: its key, its trace header and its payload, with tabs between them. */
  file: string;
  /** What a sink must have received after this many were sent. */
  expected(sent: number): Totals;
}

export function totalsOf(messages: (Sample | undefined)[]): Totals {
  const kept = messages.filter((message) => message !== undefined);
  return {
    count: kept.length,
    checksum: kept.reduce((sum, message) => addToChecksum(sum, Buffer.from(message.payload), message), 0),
  };
}

export function verify(who: string, got: Totals, wanted: Totals): void {
  if (got.count === wanted.count && got.checksum === wanted.checksum) return;
  throw new Error(
    `${who} delivered ${got.count} messages with checksum ${got.checksum}, in place of ${wanted.count} with ${wanted.checksum}.`,
  );
}

export const sizeName = (size: number) => (size < 1000 ? `${size} B` : `${size / 1000} KB`);

function withKeyAndTrace(payload: string): Sample {
  const random = createHash('sha256').update(payload).digest('hex');
  const traceparent = `00-${random.slice(0, 32)}-${random.slice(32, 48)}-01`;
  return { payload, key: `order-${random.slice(48)}`, headers: { traceparent } };
}

let events: Sample[] | undefined;

function messagesOf(payloads: Payloads): Sample[] {
  if (payloads === IRREGULAR) return (events ??= irregularEvents(POOL).map(withKeyAndTrace));
  const order = variedJson(payloads);
  const length = Math.min(POOL, Math.ceil(MAX_POOL_BYTES / payloads));
  return Array.from({ length }, (_, id) => ({ payload: order(1_000_000 + id) }));
}

export function createLoad(directory: string, payloads: Payloads, workName: WorkName = 'pass-through'): Load {
  const name = payloads === IRREGULAR ? payloads : sizeName(payloads);
  const work: Work = (payloads === IRREGULAR ? WORK : ORDER_WORK)[workName];
  const messages = messagesOf(payloads);
  const file = join(directory, name);
  const lines = messages.map(({ key, headers, payload }) => [key, headers?.traceparent, payload].join('\t'));
  writeFileSync(file, lines.join('\n'));
  const results = messages.map(({ payload: input, key, headers }) => {
    const payload = work.apply(input);
    return payload === undefined ? undefined : { payload, key, headers: { ...headers, ...work.headers } };
  });
  const cycle = totalsOf(results);
  return {
    name,
    payloads,
    workName,
    work,
    messages,
    meanBytes: messages.reduce((sum, { payload }) => sum + Buffer.byteLength(payload), 0) / messages.length,
    file,
    expected(sent) {
      const cycles = Math.floor(sent / messages.length);
      const rest = totalsOf(results.slice(0, sent % messages.length));
      return {
        count: cycles * cycle.count + rest.count,
        checksum: (cycles * cycle.checksum + rest.checksum) >>> 0,
      };
    },
  };
}
