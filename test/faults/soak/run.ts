// One run: a burst of messages, a fault in the middle of it, a wait until all flows again, and so on.
import { appendFileSync, copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../../../core/diagnostic.ts';
import { ServiceStartError } from '../../services/rigs/process.ts';
import { type Fault, STAGE_KILLED } from './faults.ts';
import type { Scene } from './scene.ts';

export const FLAWLESS = { lost: 0, repeated: 0, unknown: 0, altered: 0, outOfOrder: 0, stalled: undefined };

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);
const seconds = (ms: number) => (ms / 1000).toFixed(1);

/** Each fault as often as the form asks, in seeded order. */
export function schedule({ form, random }: Scene, faults: Fault[]): Fault[] {
  const timesOf = ({ times, longOnly }: Fault) => (form.isLong ? times : longOnly ? 0 : 1);
  const planned = faults.flatMap((fault) => Array<Fault>(timesOf(fault)).fill(fault));
  const kills = Array<Fault>(Math.max(0, form.faults - planned.length)).fill(STAGE_KILLED);
  return random.shuffled([...planned, ...kills]);
}

/** Starts a burst, and resolves when a seeded share of it has been accepted, or has reached one of the ends. */
async function intoBurst({ lines, ends, random, until }: Scene, messages: number): Promise<void> {
  const { load, ledger } = random.pick(ends);
  const progress = random.pick([() => load.accepted, () => ledger.arrived]);
  const goal = progress() + Math.ceil(random.fraction() * 0.8 * messages);
  for (const line of lines) line.load.burst(messages);
  if (!(await until(() => progress() >= goal, { intervalMs: 2 })))
    throw new Error('A burst did not get through.');
}

function judge({ ends, eventTime }: Scene) {
  const lostResults = eventTime?.lost() ?? 0;
  const wrongResults = (kind: 'repeated' | 'altered') =>
    sum(eventTime?.comparisons.map(({ wrong }) => wrong[kind]) ?? []);
  const wrong = (kind: 'unknown' | 'altered' | 'outOfOrder') =>
    sum(ends.map(({ ledger }) => ledger.wrong[kind]));
  return {
    lost: sum(ends.map(({ load, ledger }) => Math.max(0, load.accepted - ledger.arrived))) + lostResults,
    repeated:
      sum(ends.map(({ ledger, isExact }) => (isExact ? ledger.duplicates : 0))) + wrongResults('repeated'),
    unknown: wrong('unknown'),
    altered: wrong('altered') + wrongResults('altered'),
    outOfOrder: wrong('outOfOrder'),
  };
}

function report({ ends, eventTime }: Scene, recoveries: Map<string, number[]>): string[] {
  return [
    ...ends.flatMap(({ stream, load, ledger }) => [
      `${stream}: ${load.accepted} accepted, ${ledger.arrived} arrived, ${ledger.duplicates} duplicates`,
      ...ledger.examples,
      ...(ledger.arrived < load.accepted ? [`first missing: ${ledger.firstMissing().join(', ')}`] : []),
    ]),
    ...(eventTime?.comparisons ?? []).flatMap(({ stream, seen, examples }) => [
      `${stream}: ${seen.size} results`,
      ...examples,
    ]),
    ...[...recoveries, ['any fault', [...recoveries.values()].flat()] as const].map(([name, times]) => {
      const sorted = times.toSorted((a, b) => a - b);
      const [median, longest] = [sorted[sorted.length >> 1] ?? 0, sorted.at(-1) ?? 0].map(seconds);
      return `${name}, ${times.length} times: flows again after ${median} s (median), ${longest} s (longest)`;
    }),
  ];
}

async function keepEvidence({ server }: Scene, directory: string): Promise<void> {
  writeFileSync(join(directory, 'server.log'), server.log());
  for (const { name, log } of server.stages()) copyFileSync(log, join(directory, `${name}.log`));
  const streams = await server.client.streams.overview().catch(describeError);
  writeFileSync(join(directory, 'streams.json'), JSON.stringify(streams, null, 2));
}

/** Gives what went wrong. The course of the run and the last logs stay in `.cache/faults/`. */
export async function runFaults(name: string, scene: Scene, faults: Fault[]) {
  const { form, lines, ends, victims } = scene;
  const directory = join('.cache', 'faults', `${name}-${form.isLong ? 'long' : 'short'}-${form.seed}`);
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  const record = (text: string) =>
    appendFileSync(join(directory, 'run.log'), `${new Date().toISOString()} ${text}\n`);

  const started = performance.now();
  const recoveries = new Map<string, number[]>();
  let during = 'the start';
  let stalled: string | undefined;
  try {
    await scene.flows();
    for (const [turn, fault] of faults.entries()) {
      await intoBurst(scene, Math.ceil(form.messages / faults.length / lines.length));
      record((during = `fault ${turn + 1}, ${fault.name}`));
      const recovered = await fault.inflict(scene);
      const ended = performance.now();
      record(`  over ${victims.splice(0).join(', ')}`);
      await recovered?.();
      await scene.flows();
      recoveries.set(fault.name, [...(recoveries.get(fault.name) ?? []), performance.now() - ended]);
      const { lost: _underWay, ...wrong } = judge(scene);
      record(`  flows after ${seconds(performance.now() - ended)} s ${JSON.stringify(wrong)}`);
      await fault.mend?.();
    }
    scene.eventTime?.closeWindows(scene.sums!.load);
    let finished = false;
    void Promise.all(lines.map(({ load }) => load.finish())).then(() => (finished = true));
    if (!(await scene.until(() => finished))) throw new Error('The last messages were not accepted.');
    // Whatever is missing once each key's last message is in has been lost or overtaken.
    await scene.until(() => ends.every(({ load, ledger }) => ledger.hasReached(load.latest())));
    await scene.until(() => !scene.eventTime?.lost(), { intervalMs: 250 });
  } catch (error) {
    if (error instanceof ServiceStartError) {
      // Messages that wait in a broker which is down are not lost, so there is no verdict to give.
      const text = `At ${during}, a service that the run had killed did not start again: ${error.message}`;
      record(text);
      await keepEvidence(scene, directory);
      throw new Error(text, { cause: error });
    }
    stalled = `At ${during}: ${describeError(error)}`;
  }

  const verdict = { ...judge(scene), stalled };
  const title = `${name}, seed ${form.seed}, ${seconds(performance.now() - started)} s: ${JSON.stringify(verdict)}`;
  const text = [title, ...report(scene, recoveries), `Logs are in ${directory}`].join('\n  ');
  record(text);
  process.stdout.write(`${text}\n`);
  await keepEvidence(scene, directory);
  return verdict;
}
