// Windows and joins in deployed streams: the same results at any speed and scale, and what counts as quiet.
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { TestServer } from '../support/server.ts';
import { streamScene } from '../support/streams.ts';

const PATIENT = { timeout: 60_000 };
const KEYS = ['a', 'b', 'c', 'd'];
const MINUTES = [0, 1, 2];
const TIMING = '--time=payload.at --lateness=1s --idle=1s';
const WINDOW = `window --key=payload.key ${TIMING} --size=1m --compute.n='count()'`;
/** Longer than quiet input takes to close a window whose last event is at second 58.9, with a heartbeat on top. */
const QUIET_MS = 4000;

const at = (day: number, minute: number, second = 0) =>
  new Date(Date.UTC(2020, 4, day, 10, minute) + 1000 * second).toISOString();
const event = (key: string, time: string) => JSON.stringify({ key, at: time });
/** Only the very last event is near a window's end, so that a slow sender is not taken for a late one. */
const eventsOf = (day: number) => [
  ...MINUTES.flatMap((minute) =>
    [0, 5, 10].flatMap((second) => KEYS.map((key) => event(key, at(day, minute, second)))),
  ),
  event('z', at(day, 2, 58.9)),
];
const windowsOf = (day: number) => [
  ...MINUTES.flatMap((minute) => KEYS.map((key) => `${at(day, minute)} ${key} 3`)),
  `${at(day, 2)} z 1`,
];
const results = (scene) => scene.texts().map((text) => JSON.parse(text));
const windowsIn = (scene) =>
  results(scene)
    .map(({ start, key, n }) => `${start} ${key} ${n}`)
    .sort();

export function eventTimeTests(server: TestServer) {
  async function setPaused(scene, paused: boolean) {
    await server.client.streams[paused ? 'pause' : 'resume'](scene.name);
    await scene.settled();
  }

  async function scale(scene, label: string, count: number) {
    await server.client.streams.scale(scene.name, label, count);
    await scene.settled();
  }

  /** The first day is read live. The second is read from a backlog, while the writer is paused. */
  async function expectSameWindows(writer, reader, setReading: (isReading: boolean) => Promise<void>) {
    await writer.post(...eventsOf(1));
    await expect.poll(() => windowsIn(reader), PATIENT).toEqual(windowsOf(1));

    await setReading(false);
    await writer.post(...eventsOf(2));
    await setPaused(writer, true);
    await setReading(true);
    const received = async () => (await reader.stage('window')).counters.received;
    await expect.poll(received, PATIENT).toBe(2 * eventsOf(1).length);
    await setTimeout(QUIET_MS);
    expect(windowsIn(reader).filter((window) => window.startsWith(at(2, 2)))).toEqual([]);
    const { backlog, eventTime } = await reader.stage('window');
    expect([backlog.messages, eventTime.late]).toEqual([0, 0]);
    expect(eventTime.timers).toBeGreaterThanOrEqual(KEYS.length);
    await expect.poll(async () => (await reader.stage('window')).eventTime.heldBy).toBeDefined();

    await setPaused(writer, false);
    await expect.poll(() => windowsIn(reader), PATIENT).toEqual([...windowsOf(1), ...windowsOf(2)]);
  }

  async function windowAfterAnotherStream() {
    const [writer, scene] = [streamScene(server), streamScene(server)];
    await Promise.all([
      scene.deploy(`:${scene.name}-in > bridge | ${WINDOW} | ${scene.recorder}`),
      writer.deploy(`http > :${scene.name}-in`),
    ]);
    await expectSameWindows(writer, scene, (isReading) => setPaused(scene, !isReading));
  }

  async function windowAtScale() {
    const scene = streamScene(server);
    const counts = { 'deployer.bridge.count': '3', 'deployer.window.count': '3' };
    await scene.deploy(`http | bridge | ${WINDOW} | ${scene.recorder}`, counts);
    await expectSameWindows(scene, scene, (isReading) => scale(scene, 'bridge', isReading ? 3 : 0));
  }

  async function leftJoin() {
    const { deadLetters } = server.client;
    const [payments, scene] = [streamScene(server), streamScene(server)];
    const sides = `--with=${scene.name}-paid --key=payload.id --with-key=payload.order`;
    await Promise.all([
      scene.deploy(`http | join ${sides} ${TIMING} --within=1s --type=left | ${scene.recorder}`, {
        'deployer.join.count': '2',
      }),
      payments.deploy(`http > :${scene.name}-paid`),
    ]);
    const payment = (order: string, time = at(1, 0)) => JSON.stringify({ order, at: time });
    // Something is paused until both sides have sent, so that the clock cannot move on in between.
    await setPaused(scene, true);
    await payments.post(payment('a'), payment('c'));
    await setPaused(payments, true);
    await setPaused(scene, false);
    await scene.post(...KEYS.map((id) => JSON.stringify({ id, at: at(1, 0) })));
    await setPaused(payments, false);
    const pairs = () =>
      results(scene)
        .map(({ left, right }) => `${left.id} ${right?.order}`)
        .sort();
    await expect.poll(pairs, PATIENT).toEqual(['a a', 'b undefined', 'c c', 'd undefined']);

    const late = payment('b', at(1, -5));
    await payments.post(late);
    const listed = {
      total: 1,
      letters: [{ label: 'join', payload: late, error: expect.stringContaining('late') }],
    };
    await expect.poll(() => deadLetters.list(scene.name), PATIENT).toMatchObject(listed);
    // Through the first input it would have no key, and so would not be late.
    expect(await deadLetters.replay(scene.name)).toBe(1);
    await expect.poll(async () => (await scene.stage('join')).eventTime.late, PATIENT).toBe(2);
    await expect.poll(() => deadLetters.list(scene.name), PATIENT).toMatchObject(listed);
  }

  async function windowAfterJoinOfAnotherStream() {
    const [payments, writer, scene] = [streamScene(server), streamScene(server), streamScene(server)];
    const sides = `--with=${scene.name}-paid --key=payload.id --within=3m --type=left`;
    const totals = `window --time=payload.left.at --lateness=1s --idle=1s --size=1m --compute.n='count()'`;
    await Promise.all([
      scene.deploy(`:${scene.name}-pairs > ${totals} | ${scene.recorder}`),
      writer.deploy(`http | join ${sides} --time=payload.at --lateness=1s --idle=1h > :${scene.name}-pairs`),
      payments.deploy(`http > :${scene.name}-paid`),
    ]);
    const rows = (minute: number, ...ids: string[]) =>
      ids.map((id) => JSON.stringify({ id: id + minute, at: at(1, minute) }));
    await writer.post(...MINUTES.flatMap((minute) => rows(minute, 'a', 'b', 'unpaid')));
    await payments.post(...MINUTES.flatMap((minute) => rows(minute, 'a', 'b')));
    await expect.poll(async () => (await scene.stage('window')).counters.received, PATIENT).toBe(6);
    await Promise.all([writer, payments].map((each) => each.post(...rows(30, 'a', 'b'))));
    await expect.poll(() => results(scene).map(({ n }) => n), PATIENT).toEqual([3, 3, 3]);
  }

  // They run side by side, since each spends most of its time waiting for a clock.
  test('windows and joins do not depend on speed or scale, and only quiet input closes the last', async () => {
    const outcomes = await Promise.allSettled([
      windowAfterAnotherStream(),
      windowAtScale(),
      leftJoin(),
      windowAfterJoinOfAnotherStream(),
    ]);
    expect(outcomes.filter(({ status }) => status === 'rejected')).toEqual([]);
  });
}
