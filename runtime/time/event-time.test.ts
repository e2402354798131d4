import { expect, onTestFinished, test } from 'vitest';
import { minuteCounts, minuteCountsOfTwo } from '../../test/support/minute-counts.ts';
import { runApp, startApp } from '../testing.ts';

const OPTIONS = { key: 'payload.key', time: 'payload.at' };
const event = (time: string, key = 'a') =>
  JSON.stringify({ key, at: time.includes('T') ? time : `2020-05-01T${time}Z` });
const texts = (messages) => messages.map((message) => message.text());

async function start(app = minuteCounts, options = {}) {
  const running = await startApp(app, { ...OPTIONS, ...options });
  onTestFinished(() => running.stop());
  const closedAfter = async (times: string[], ms = 0) => {
    if (times.length > 0) await running.send(times.map((time) => event(time)));
    await running.advanceClock(ms);
    return texts(running.outputs.splice(0));
  };
  return { ...running, closedAfter };
}

test('a window closes when the latest time, less the lateness, reaches its end', async () => {
  const { closedAfter, status } = await start();
  expect(await closedAfter(['10:00:05', '10:00:50', '10:01:09.999', '10:00:59'])).toEqual([]);
  expect(status().eventTime).toMatchObject({ timers: 2, heldBy: 'in' });
  expect(await closedAfter(['10:01:10'])).toEqual(['a 10:00 3']);
  expect(status().counters).toMatchObject({ received: 5, sent: 1, dropped: 0 });
  expect(status().eventTime).toMatchObject({ clock: Date.parse('2020-05-01T10:01Z'), timers: 1 });
});

test('a message is late whether it comes in a batch of its own or not', async () => {
  const times = ['10:00:05', '10:00:06', '10:02:00', '10:00:07', '10:03:30'];
  for (const batches of [[times], times.map((time) => [time])]) {
    const { closedAfter, deadLetters, status } = await start();
    const closed = [];
    for (const batch of batches) closed.push(...(await closedAfter(batch)));
    expect(closed).toEqual(['a 10:00 2', 'a 10:02 1']);
    expect((await deadLetters()).map(({ error }) => error)).toEqual([
      expect.stringContaining('late: its time is 2020-05-01T10:00:07.000Z'),
    ]);
    expect(status().eventTime.late).toBe(1);
  }
});

test('quiet input closes the last window at the pace of the wall clock', async () => {
  const { closedAfter, status } = await start();
  expect(await closedAfter(['10:00:20'], 45_000)).toEqual([]);
  expect(status().eventTime.heldBy).toBeUndefined();
  expect(await closedAfter([], 6000)).toEqual(['a 10:00 1']);
});

test.each(['2020-05-01T10:05:00Z', '2020-05-01T11:00:00Z', '2021-05-01T10:00:00Z', '2099-01-01T00:00:00Z'])(
  'a stray time of %s closes nothing, first or later',
  async (stray) => {
    const { closedAfter, deadLetters } = await start();
    for (const time of [stray, '10:00:05', '10:00:06', stray, '10:00:07'])
      expect(await closedAfter([time])).toEqual([]);
    expect(await closedAfter(['10:01:30'])).toEqual(['a 10:00 3']);
    expect(await deadLetters()).toEqual([]);
  },
);

test.each(['10:01:15', '10:03:00', '10:29:00'])(
  'in a backlog, a stray time of %s closes nothing, wherever the batch ends',
  async (stray) => {
    const times = Array.from({ length: 50 }, (_, second) => `10:00:${10 + second}`);
    const { closedAfter, deadLetters, restart } = await start();
    expect(await closedAfter([...times.slice(0, 20), stray, ...times.slice(20, 30)])).toEqual([]);
    await restart();
    expect(await closedAfter([stray])).toEqual([]);
    expect(await closedAfter(times.slice(30))).toEqual([]);
    expect(await closedAfter(['10:01:10', '10:01:11'])).toEqual(['a 10:00 50']);
    expect(await deadLetters()).toEqual([]);
  },
);

test('a few times in the far future close nothing, even when quiet follows', async () => {
  const { closedAfter } = await start();
  const strays = ['2099-01-01T00:00:00Z', '2099-01-01T00:00:01Z', '2099-01-01T00:00:02Z'];
  expect(await closedAfter(['10:00:05', '10:00:06', ...strays], 20_000)).toEqual([]);
  expect(await closedAfter(['10:00:30'], 60_000)).toEqual(['a 10:00 3']);
});

test('a time some minutes ahead of live ones closes nothing', async () => {
  const { closedAfter, deadLetters } = await start(minuteCounts, { lateness: '1m' });
  const inMinutes = (minutes: number) => new Date(Date.now() + minutes * 60_000).toISOString();
  expect(await closedAfter([0, 0, 10, 0].map(inMinutes))).toEqual([]);
  expect(await deadLetters()).toEqual([]);
});

test('a leap is believed once the next message agrees, or nothing follows', async () => {
  const { closedAfter } = await start();
  expect(await closedAfter(['10:00:05', '10:00:06', '14:00:00'])).toEqual([]);
  expect(await closedAfter(['14:00:01'])).toEqual(['a 10:00 2']);
  expect(await closedAfter(['18:00:00'], 11_000)).toEqual(['a 14:00 2']);
});

test('a restart opens no closed window, and forgets no open one', async () => {
  const { closedAfter, restart, deadLetters, status } = await start();
  expect(await closedAfter(['10:00:05', '10:00:06', '10:01:30'])).toEqual(['a 10:00 2']);
  await restart();
  expect(await closedAfter(['10:00:07'])).toEqual([]);
  expect(await deadLetters()).toHaveLength(1);
  expect(status().eventTime.timers).toBe(1);
  await restart();
  expect(await closedAfter([], 60_000)).toEqual(['a 10:01 1']);
});

test('a finite input has no late messages, and one with no time is dead-lettered', async () => {
  const inputs = [
    ...['10:05:00', '10:05:01', '10:09:00', '10:00:00'].map((time) => event(time)),
    '{"key":"a"}',
  ];
  const { outputs, deadLetters } = await runApp(minuteCounts, OPTIONS, inputs);
  expect(texts(outputs)).toEqual(['a 10:00 1', 'a 10:05 2', 'a 10:09 1']);
  expect(texts(deadLetters.map(({ message }) => message))).toEqual(['{"key":"a"}']);
});

test('the slower of two inputs holds the clock until it is idle', async () => {
  const { closedAfter, sendSecond, status } = await start(minuteCountsOfTwo, { with: 'second' });
  expect(await closedAfter(['10:00:05', '10:00:06', '10:05:00', '10:05:01'])).toEqual([]);
  expect(status().eventTime.heldBy).toBe('second');
  await sendSecond(['10:00:10', '10:00:11', '10:01:10'].map((time) => event(time)));
  expect(await closedAfter([])).toEqual(['a 10:00 4']);
  expect(await closedAfter([], 11_000)).toEqual(['a 10:01 1']);
});

test('an input that is far ahead is not read until the other has caught up', async () => {
  const { send, sendSecond, status } = await start(minuteCountsOfTwo, { with: 'second', idle: '1h' });
  await sendSecond(['10:00:00', '10:00:01'].map((time) => event(time)));
  for (let batch = 0; batch < 6; batch++) await send(Array(10_000).fill(event('10:20:00')));
  await expect.poll(() => status().eventTime.pausedInput).toBe('in');
  expect(status().counters.received).toBeLessThan(60_000);
  await sendSecond(['10:20:00', '10:20:01'].map((time) => event(time)));
  await expect.poll(() => status().counters.received).toBe(60_004);
});
