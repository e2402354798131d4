// A window and a join that tap the sums' input. An event's time follows from its id, so the batch answer follows from the ids.
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { Client } from '../../../client/index.ts';
import { settled, SPLITTER } from './line.ts';
import { KEYS, type Load, MAX_LEAD, messageOf } from './load.ts';
import { fileLines } from './records.ts';

const EPOCH = Date.UTC(2020, 0);
/** Long enough that the wall clock adds little while the input is quiet. */
const MS_PER_ID = 100;
/** This and the lateness are in ids. */
const SIZE = 1000;
/** More than the senders can be apart, so that nothing is late. */
const LATENESS = 3 * MAX_LEAD;
const TIME = `--time=${EPOCH}L+payload.id*${MS_PER_ID} --lateness=${LATENESS * MS_PER_ID}ms --idle=2s`;

export const EVENT_TIME_STAGES = ['windows.window', 'pairs.join'];

/** A stream's results, numbered so that those below an id need no input from that id on. */
interface Query {
  stage: string;
  properties: Record<string, string>;
  numberOf(result): number;
  countBelow(id: number): number;
  answer(number: number): object;
}

const QUERIES: Record<string, Query> = {
  windows: {
    stage: `window --key=payload.key --size=${SIZE * MS_PER_ID}ms --compute.total='sum(payload.id)' --compute.count='count()'`,
    properties: { 'deployer.window.count': '2' },
    numberOf: ({ key, start }) =>
      ((Date.parse(start) - EPOCH) / MS_PER_ID / SIZE) * KEYS + Number(key.slice(1)),
    countBelow: (id) => Math.floor(id / SIZE) * KEYS,
    answer(number) {
      const [key, start] = [number % KEYS, Math.floor(number / KEYS) * SIZE];
      const ids = Array.from({ length: SIZE }, (_, at) => start + at).filter((id) => id % KEYS === key);
      return {
        key: `k${key}`,
        start: new Date(EPOCH + start * MS_PER_ID),
        end: new Date(EPOCH + (start + SIZE) * MS_PER_ID),
        total: ids.reduce((total, id) => total + id),
        count: ids.length,
      };
    },
  },
  // Each message with the one before it of its key. The first of each key has none, and is sent when the clock says so.
  pairs: {
    stage: `join --with=pairs.splitter --key=payload.previous --with-key=payload.id --within=${KEYS * MS_PER_ID}ms --type=left`,
    properties: {},
    numberOf: ({ left }) => left.id,
    countBelow: (id) => id,
    answer: (id) => ({ left: messageOf(id), right: id < KEYS ? null : messageOf(id - KEYS) }),
  },
};

/** Compares what a sink holds with the batch answer. */
class Comparison {
  readonly wrong = { repeated: 0, altered: 0 };
  readonly examples: string[] = [];
  readonly seen = new Set<number>();
  readonly stream: string;
  readonly #query: Query;
  readonly #lines: ReturnType<typeof fileLines>;

  constructor(stream: string, path: string) {
    this.stream = stream;
    this.#query = QUERIES[stream]!;
    this.#lines = fileLines(path);
    onTestFinished(() => this.#lines.close());
  }

  /** How many of the results for the ids below this one are not there yet. */
  missingBelow(id: number): number {
    for (const { payload } of this.#lines.read()) {
      const number = this.#query.numberOf(JSON.parse(payload));
      const isRight = payload === JSON.stringify(this.#query.answer(number));
      if (!isRight && this.wrong.altered++ < 10) this.examples.push(`altered: ${payload.slice(0, 200)}`);
      if (this.seen.has(number)) this.wrong.repeated++;
      this.seen.add(number);
    }
    let missing = 0;
    for (let number = this.#query.countBelow(id) - 1; number >= 0; number--)
      if (!this.seen.has(number)) missing++;
    return missing;
  }
}

export async function deployEventTime(client: Client, directory: string, input: string) {
  const comparisons = await Promise.all(
    Object.entries(QUERIES).map(async ([name, { stage, properties }]) => {
      const path = join(directory, name);
      const definition = `:${input} > ${SPLITTER} | ${stage} ${TIME} | file --path=${path}`;
      await client.streams.create({ name, definition });
      await client.streams.deploy(name, properties);
      await settled(client, name);
      return new Comparison(name, path);
    }),
  );
  let end = 0;
  const lost = () => comparisons.reduce((total, each) => total + each.missingBelow(end), 0);
  return {
    comparisons,
    lost,
    /** Sends enough to close the window of every message so far. All their results are due from now on. */
    closeWindows(load: Load): void {
      end = Math.max(...load.upcoming()) + SIZE;
      load.burst(LATENESS + 2 * (MAX_LEAD + SIZE));
    },
  };
}
