// A keyed running sum into a file and a table, which must each hold every result once, and the faults aimed at it.
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import type { Client } from '../../../client/index.ts';
import { deployEventTime, EVENT_TIME_STAGES } from './event-time.ts';
import type { Fault } from './faults.ts';
import { Ledger } from './ledger.ts';
import { settled, SPLITTER } from './line.ts';
import { KEYS, Load } from './load.ts';
import { fileLines, tableRows } from './records.ts';
import { freezePastTakeover } from './takeover.ts';

const [NAME, TAP] = ['sums', 'sums-tap'];
const STAGES = ['sums.http', 'sums.splitter', 'sums.sum', 'sums.file', 'sums-tap.jdbc'];

/** The sum of this id and of all the earlier ones with its key. */
const totalAt = (id: number) => ((Math.floor(id / KEYS) + 1) * ((id % KEYS) + id)) / 2;

export async function deploySums(
  client: Client,
  directory: string,
  seed: string,
  { marks, hasEventTime }: { marks: boolean; hasEventTime: boolean },
) {
  const { streams } = client;
  const [file, database] = [join(directory, NAME), join(directory, 'sums.db')];
  const records = { [NAME]: fileLines(file), [TAP]: tableRows(database) };
  await streams.create({
    name: NAME,
    definition: `http | ${SPLITTER} | sum --key=payload.key | file --path=${file}`,
  });
  await streams.create({ name: TAP, definition: `:${NAME}.sum > jdbc --url=jdbc:sqlite:${database}` });
  await streams.deploy(NAME, {
    // The two instances share the file, and each key keeps its order.
    'app.sum.producer.partitionKeyExpression': 'payload.key',
    'deployer.file.count': '2',
    ...(marks ? {} : { 'app.*.producer.marks': 'false' }),
  });
  await streams.deploy(TAP, {});
  for (const stream of [NAME, TAP]) {
    await settled(client, stream);
    await expect
      .poll(async () => (await streams.info(stream)).stages.at(-1)!.guarantee)
      .toMatchObject(marks ? { level: 'exactly once', limits: [] } : { level: 'at least once' });
  }

  // A tap misses what is sent before it is deployed.
  const eventTime = hasEventTime ? await deployEventTime(client, directory, `${NAME}.http`) : undefined;
  const { stages } = await streams.info(NAME);
  const load = new Load(stages[0]!.instances[0]!.attributes.url!, `${seed} ${NAME}`, { sendsKeys: true });
  const ledgerOf = (stream: string) =>
    new Ledger(
      records[stream]!,
      (id) => load.wasSent(id),
      (id) => ({ total: totalAt(id) }),
    );
  const ledgers = { [NAME]: ledgerOf(NAME), [TAP]: ledgerOf(TAP) };
  onTestFinished(async () => {
    await load.abandon();
    for (const ledger of Object.values(ledgers)) ledger.close();
  });
  return { name: NAME, load, ledgers, isExact: true, eventTime };
}

export const SUMS_KILLED: Fault = {
  name: 'each stage of the sums killed',
  times: 3,
  async inflict({ sums, eventTime, killStage, flows, until }) {
    const ledger = sums!.ledgers[NAME]!;
    for (const stage of [...(eventTime ? EVENT_TIME_STAGES : []), ...STAGES]) {
      const before = ledger.arrived;
      sums!.load.burst(3000);
      await until(() => ledger.arrived > before, { intervalMs: 2 });
      await killStage(stage);
      await flows();
    }
  },
};

export const SUMS_SCALED: Fault = {
  name: 'sum scaled to 3, 2 and 1, and frozen past its takeover',
  times: 2,
  async inflict(scene) {
    const {
      server: { client },
      sums,
      form,
      broker,
    } = scene;
    const loading = setInterval(() => sums!.load.burst(200), 500);
    try {
      for (const count of [3, 2, 1]) {
        await client.streams.update(NAME, { updateProperties: { 'deployer.sum.count': String(count) } });
        await settled(client, NAME);
        const { failure, stages } = await client.streams.info(NAME);
        expect([failure, stages[2]!.instances.length]).toEqual([undefined, count]);
        // The other brokers take many seconds to give up on a silent client.
        if (count === 2 && (form.isLong || broker.url === 'embedded'))
          await freezePastTakeover(scene, NAME, 'sum');
      }
    } finally {
      clearInterval(loading);
    }
  },
};
