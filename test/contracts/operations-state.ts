// What a stage's state does when the stage is scaled, renamed or dropped, and what holds a router back.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/cli.ts';
import type { TestServer } from '../support/server.ts';
import { streamScene } from '../support/streams.ts';

const BY_NAME = `payload.split(':')[0]`;
const KEYS = 'a b c d e f g h'.split(' ');
const PATIENT = { timeout: 60_000 };

/** Joins `a:1` and `a:2` into `["a:1","a:2"]`. */
const aggregator = (size = 2, key = BY_NAME) =>
  `aggregator --payloads=text --correlation="${key}" --release=size()==${size}`;
const round = (number: number) => KEYS.map((key) => `${key}:${number}`);
const groupsOf = (...numbers: number[]) => KEYS.map((key) => numbers.map((number) => `${key}:${number}`));
const expectGroups = (scene, wanted: string[][]) =>
  expect.poll(() => scene.texts().sort(), PATIENT).toEqual(wanted.map((each) => JSON.stringify(each)).sort());

export function stateTests(server: TestServer) {
  async function scale(scene, count: number) {
    await server.client.streams.scale(scene.name, 'aggregator', count);
    await scene.running();
  }

  /** Leaves an open group for each key in the aggregator's state. */
  async function withOpenGroups(properties = {}) {
    const scene = streamScene(server);
    await scene.deploy(`http | ${aggregator()} | ${scene.recorder}`, properties);
    await scene.post(...round(1));
    await expect.poll(async () => (await scene.stage('aggregator')).counters.received).toBe(KEYS.length);
    return scene;
  }

  test('scaling a stateful stage 1, 3, 2, 1 under load keeps each key with its state', async () => {
    const scene = streamScene(server);
    await scene.deploy(`http | ${aggregator(5)} | ${scene.recorder}`);
    const text = (number: number) => `${KEYS[number % KEYS.length]}:${number}`;
    const traffic = await scene.traffic(text);
    for (const count of [3, 2, 1]) {
      await traffic.flows();
      await scale(scene, count);
      await traffic.flows();
      const { instances } = await scene.stage('aggregator');
      await expect
        .poll(async () =>
          (await scene.stage('aggregator')).instances.map(({ counters }) => counters.received > 0),
        )
        .toEqual(instances.map(() => true));
      expect(instances).toHaveLength(count);
    }
    const sent = await traffic.stop();
    while (sent.length % (5 * KEYS.length) !== 0) await scene.post(sent[sent.push(text(sent.length)) - 1]);
    const groups = KEYS.map((key) => sent.filter((each) => each.startsWith(key))).flatMap((own) =>
      Array.from({ length: own.length / 5 }, (_, at) => own.slice(5 * at, 5 * at + 5)),
    );
    await expectGroups(scene, groups);
  });

  test('a stateful reader of a named destination is scaled behind a repartitioning step', async () => {
    const [writer, scene] = [streamScene(server), streamScene(server)];
    await scene.deploy(`:${scene.name}-in > ${aggregator(3)} | ${scene.recorder}`);
    await writer.deploy(`http > :${scene.name}-in`);
    await writer.post(...round(1));
    await scale(scene, 2);
    expect((await scene.info()).stages[0].label).toBe('aggregator-repartition');
    await writer.post(...round(2));
    await scale(scene, 1);
    await writer.post(...round(3));
    await expectGroups(scene, groupsOf(1, 2, 3));
    expect((await scene.info()).unread).toEqual([]);
  });

  test('a replayed dead letter reaches the instance that has its key by now', async () => {
    const { deadLetters } = server.client;
    const scene = await withOpenGroups();
    const failAll = async (number: number) => {
      await scene.update({ 'app.aggregator.max-open-size': '1' });
      await scene.post(...round(number));
      await expect.poll(() => deadLetters.list(scene.name), PATIENT).toMatchObject({ total: KEYS.length });
    };
    const replayAt = async (count: number) => {
      await scene.update({ 'app.aggregator.max-open-size': '1MB', 'deployer.aggregator.count': `${count}` });
      expect(await deadLetters.replay(scene.name)).toBe(KEYS.length);
    };
    await failAll(2);
    expect(Object.keys((await deadLetters.list(scene.name)).letters[0].headers)).not.toContain(
      'millrace_mark',
    );
    await replayAt(3);
    await expectGroups(scene, groupsOf(1, 2));

    await scene.post(...round(3));
    await expect.poll(async () => (await scene.stage('aggregator')).counters.received).toBe(2 * KEYS.length);
    await failAll(4);
    await replayAt(1);
    await expectGroups(scene, [...groupsOf(1, 2), ...groupsOf(3, 4)]);
  });

  test('a refused output is replayed past a stage that was inserted before its own', async () => {
    const { deadLetters } = server.client;
    const scene = await withOpenGroups({
      'app.aggregator.producer.partitionKeyExpression': "headers['none']",
    });
    await scene.post(...round(2));
    await expect.poll(() => deadLetters.list(scene.name), PATIENT).toMatchObject({ total: KEYS.length });
    await scene.update(
      { 'app.aggregator.producer.partitionKeyExpression': "'all'" },
      { definition: `http | bridge | ${aggregator()} | ${scene.recorder}` },
    );
    expect(await deadLetters.replay(scene.name)).toBe(KEYS.length);
    await expectGroups(scene, groupsOf(1, 2));
  });

  test('a renamed aggregator keeps its open groups', async () => {
    const scene = await withOpenGroups({ 'deployer.aggregator.count': '2' });
    await scene.update({}, { definition: `http | pairs: ${aggregator()} | ${scene.recorder}` });
    await scene.post(...round(2));
    await expectGroups(scene, groupsOf(1, 2));
    expect((await scene.info()).unread).toEqual([]);
  });

  test('a deployment with fewer instances finds the state and the backlog of them all', async () => {
    const { streams } = server.client;
    const scene = await withOpenGroups({ 'deployer.aggregator.count': '3' });
    await scale(scene, 0);
    await scene.post('a:2', 'b:2', 'c:2');
    await streams.undeploy(scene.name);
    await streams.deploy(scene.name, { 'deployer.aggregator.count': '1' });
    await scene.running();
    await scene.post(...round(2).slice(3));
    await expectGroups(scene, groupsOf(1, 2));
  });

  test.each([
    { change: 'is dropped', when: 'in an update', middle: '', later: ['x:1', 'y:1'] },
    { change: 'is dropped', when: 'between deployments', middle: '', later: ['x:1', 'y:1'] },
    {
      change: 'gets another key',
      when: 'in an update',
      middle: `${aggregator(2, "payload.split(':')[1]")} |`,
      later: ['["x:1","y:1"]'],
    },
  ])('a stateful stage that $change $when first sends what it holds', async ({ when, middle, later }) => {
    const { streams } = server.client;
    const scene = await withOpenGroups({ 'deployer.aggregator.count': '2' });
    if (when === 'between deployments') await streams.undeploy(scene.name);
    const { warnings } = await streams.apply(scene.name, {
      definition: `http | ${middle} ${scene.recorder}`,
    });
    expect(warnings).toContainEqual(expect.stringContaining('The state of "aggregator" ends'));
    await scene.running();
    await expectGroups(scene, groupsOf(1));
    await scene.post('x:1', 'y:1');
    await expect.poll(() => scene.texts().slice(KEYS.length)).toEqual(later);
    await expect.poll(async () => (await scene.info()).unread).toEqual([]);
    expect((await server.client.deadLetters.list(scene.name)).total).toBe(0);
  });

  test('destroying a stream keeps its state, unless its data is removed', async () => {
    const { streams } = server.client;
    const scene = await withOpenGroups({ 'deployer.aggregator.count': '2' });
    const again = { name: scene.name, definition: (await scene.info()).definition, deploy: true };
    await streams.destroy(scene.name);
    await expect(streams.create(again)).rejects.toMatchObject({ code: 'kept-data' });
    await streams.create({ ...again, keptData: 'adopt' });
    await scene.running();
    await scene.post(...round(2), ...round(3));
    await expectGroups(scene, groupsOf(1, 2));

    await streams.destroy(scene.name, { removeData: true });
    await streams.create(again);
    await scene.running();
    await scene.post(...round(4), ...round(5));
    await expectGroups(scene, [...groupsOf(1, 2), ...groupsOf(4, 5)]);
  });

  test('a backlog without marks limits the guarantee until it has been read', async () => {
    const scene = streamScene(server);
    const limits = async () => (await scene.stage('file')).guarantee.limits.map(({ at }) => at);
    await scene.deploy(`http | file --directory=${scratch()}`, {
      'app.http.producer.marks': 'false',
      'deployer.file.count': '0',
    });
    await scene.post('unmarked');
    await scene.update({ 'app.http.producer.marks': 'true' });
    expect(await limits()).toEqual([`:${scene.name}.http`]);
    await scene.update({ 'deployer.file.count': '1' });
    await expect.poll(limits).toEqual([]);
  });

  test('a router waits at its cap, for a first reader and then for a lagging one', async () => {
    const [scene, reader] = [streamScene(server), streamScene(server)];
    const [destination, gate] = [`${scene.name}-out`, join(scratch(), 'gate')];
    await scene.deploy(`http | router --expression="'${destination}'"`, {
      'app.router.producer.maxBacklog': '20KB',
    });
    const traffic = await scene.traffic((number) => `${number}`.padEnd(1000));
    const expectWait = (reason: string) =>
      expect
        .poll(async () => (await scene.stage('router')).instances[0].reason, PATIENT)
        .toEqual(expect.stringContaining(reason));
    await expectWait(`${destination} has no reader yet`);
    await reader.deploy(`:${destination} > ${reader.recorder} --gate=${gate}`);
    await expectWait(`Group "${reader.name}" has reached the backlog cap`);
    const { sent } = (await scene.stage('router')).counters;
    for (let times = 0; times < 10; times++) await traffic.flows();
    expect((await scene.stage('router')).counters.sent).toBeLessThan(sent + 20);

    writeFileSync(gate, '');
    const accepted = await traffic.stop();
    await expect.poll(() => new Set(reader.texts()), PATIENT).toEqual(new Set(accepted));
  });
}
