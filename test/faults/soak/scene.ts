// Everything that a run starts, and the means to hurt it and to watch it.
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { readIfPresent } from '../../../deploy/local/files.ts';
import type { WireForm } from '../../../core/link.ts';
import { startPostgres } from '../../services/rigs/postgres.ts';
import { scratchDirectory } from '../../support/apps.ts';
import { signal, startKillableServer } from '../server.ts';
import type { Broker } from './brokers.ts';
import { mountDisk } from './disk.ts';
import type { Form } from './form.ts';
import { deployLine, type Line, type LineSetup, registerApps } from './line.ts';
import { seeded } from './random.ts';
import { deploySums } from './sums.ts';

export type Scene = Awaited<ReturnType<typeof startScene>>;

export interface SceneSetup {
  broker: Broker;
  form: Form;
  /** In place of SQLite, for the server's state. */
  postgres?: boolean;
  wires?: WireForm[];
  /** The stream whose results must be exact. */
  sums?: 'with marks' | 'without marks' | 'none';
  properties?: LineSetup['properties'];
}

function isRunnable(pid: number): boolean {
  return readIfPresent(`/proc/${pid}/stat`)?.includes(') R ') ?? false;
}

export async function startScene({
  broker,
  form,
  postgres,
  wires = ['packed', 'plain'],
  sums: withSums = 'with marks',
  ...setup
}: SceneSetup) {
  const { seed } = form;
  const directory = scratchDirectory();
  const disk = await mountDisk();
  const database = postgres ? await startPostgres() : undefined;
  onTestFinished(() => database?.stop());
  const server = await startKillableServer(disk.dataDir, {
    MILLRACE_BROKER: broker.url,
    MILLRACE_DATABASE: database?.url,
  });
  onTestFinished(() => server.stop());
  await registerApps(server.client);
  const marks = withSums === 'with marks';
  // The short form has these on one broker, for the time that they take.
  const hasEventTime = marks && (form.isLong || broker.url === 'embedded');
  const [sums, ...relays] = await Promise.all([
    withSums === 'none' ? undefined : deploySums(server.client, directory, seed, { marks, hasEventTime }),
    ...wires.map((wire) => {
      const properties = setup.properties ?? broker.properties?.(wire);
      return deployLine(server.client, { wire, directory, seed, properties });
    }),
  ]);
  const lines: Line[] = sums ? [...relays, sums] : relays;
  const ends = lines.flatMap(({ load, ledgers, isExact }) =>
    Object.entries(ledgers).map(([stream, ledger]) => ({ stream, ledger, load, isExact })),
  );
  const random = seeded(seed);
  /** The stages that the current fault has hit. */
  const victims: string[] = [];

  /** Resolves to false if the condition still fails when patience runs out. */
  async function until(condition: () => boolean, { intervalMs = 25, patienceMs = form.patienceMs } = {}) {
    for (
      const deadline = performance.now() + patienceMs;
      performance.now() < deadline;
      await sleep(intervalMs)
    ) {
      for (const { ledger } of ends) ledger.read();
      if (condition()) return true;
    }
    return false;
  }

  /** Resolves once, for every key, a message that is yet to be sent has reached every sink and tap. */
  async function flows(): Promise<void> {
    const awaited = ends.map((end) => ({ ...end, ids: end.load.upcoming() }));
    for (const { load } of lines) load.burst(0);
    const behind = () => awaited.filter(({ ledger, ids }) => !ledger.hasReached(ids));
    if (await until(() => behind().length === 0)) return;
    const streams = behind().map(({ stream }) => stream);
    throw new Error(`${streams.join(', ')} did not flow within ${form.patienceMs / 1000} s.`);
  }

  /** Waits a moment for the stage to be at work, since an idle one has nothing to lose. */
  async function pickStage(prefix = '') {
    const { name, identity } = random.pick(server.stages().filter((stage) => stage.name.startsWith(prefix)));
    victims.push(name);
    await until(() => isRunnable(identity.pid), { intervalMs: 1, patienceMs: 250 });
    await sleep(random.between(0, 10));
    return identity;
  }

  return {
    form,
    broker,
    disk,
    database,
    server,
    lines,
    relays,
    sums,
    eventTime: sums?.eventTime,
    ends,
    random,
    victims,
    until,
    flows,
    pickStage,
    killStage: async (prefix?: string) => signal(await pickStage(prefix), 'SIGKILL'),
    /** Lets a fault last a moment. */
    linger: () => sleep(random.between(200, 2000)),
  };
}
