// A rewind that the server or a stage dies in takes effect once.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { readIfPresent } from '../../deploy/local/files.ts';
import { scratchDirectory } from '../support/apps.ts';
import { signal, startKillableServer } from './server.ts';
import { FORM } from './soak/form.ts';
import { registerApps, settled, SPLITTER } from './soak/line.ts';
import { seeded } from './soak/random.ts';

const COUNT = 2000;

test(
  'each rewind gives every sum once more, whatever is killed in it',
  { timeout: FORM.timeoutMs },
  async () => {
    const directory = scratchDirectory();
    const server = await startKillableServer(join(directory, 'data'));
    onTestFinished(() => server.stop());
    const { client } = server;
    const random = seeded(FORM.seed);
    const out = join(directory, 'out');
    await registerApps(client);
    await client.streams.create({
      name: 'sums',
      definition: `http | ${SPLITTER} | sum --key=payload.key | file --path=${out}`,
    });
    await client.streams.deploy('sums', { 'app.http.producer.retention': '1d' });
    await settled(client, 'sums');
    const stage = (label: string) =>
      server.stages().find(({ name }) => name.startsWith(`sums.${label}-`))?.identity;
    const stages = async () => (await client.streams.info('sums')).stages;
    const totals = () =>
      readFileSync(out, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).total);
    const sums = Array.from({ length: COUNT }, (_, id) => (id * (id + 1)) / 2);
    let rounds = 0;
    async function expectRounds(count: number) {
      await settled(client, 'sums');
      await expect.poll(() => readIfPresent(out)?.split('\n').length).toBeGreaterThan(count * COUNT);
      expect(totals()).toEqual(Array(count).fill(sums).flat());
      await expect.poll(async () => (await stages())[1].backlog.records).toBe(0);
    }

    // The first results are still on their way when the first rewind begins, and the sink dies before it has them.
    const sink = stage('file');
    signal(sink, 'SIGSTOP');
    const body = JSON.stringify(sums.map((_, id) => ({ id, key: 'k' })));
    const headers = { 'content-type': 'application/json' };
    await fetch((await stages())[0].instances[0].attributes.url, { method: 'POST', body, headers });
    await expect
      .poll(async () => (await stages())[1])
      .toMatchObject({ backlog: { records: 0 }, counters: { received: 1 } });
    await client.streams.rewind('sums', { to: 'start' });
    await expect.poll(() => stage('splitter')).toBeUndefined();
    signal(sink, 'SIGKILL');
    await expectRounds((rounds = 2));

    for (let left = FORM.isLong ? 20 : 1; left > 0; left--) {
      await client.streams.rewind('sums', { to: 'start' });
      await sleep(random.between(0, 600));
      await server.halt();
      const victim = stage(random.pick(['splitter', 'sum', 'file']));
      if (victim) signal(victim, 'SIGKILL');
      await server.resume();
      await expectRounds(++rounds);
    }
    expect((await client.deadLetters.list('sums')).total).toBe(0);
  },
);
