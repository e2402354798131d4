import { describe, expect, onTestFinished, test } from 'vitest';
import { Message } from '../../core/message.ts';
import { formatDiagnostic } from '../../dsl/index.ts';
import { checkDefinition } from '../../plan/streams/plan.ts';
import { manifestOf } from '../../runtime/modules/manifest.ts';
import { compileHash } from '../../runtime/stage/addressing.ts';
import { runApp, startApp } from '../../runtime/testing.ts';
import log from '../sinks/log.ts';
import time from '../sources/time.ts';
import join from './join.ts';
import lookup from './lookup.ts';
import transform from './transform.ts';
import window from './window.ts';

const BASE = { key: 'payload.key', time: 'payload.at', lateness: 0, idle: '1d' };
const event = (second: number, value: unknown = 1, key = 'a') =>
  JSON.stringify({ key, at: second * 1000, value });
const texts = (messages) => messages.map((message) => message.text());
const seconds = (iso: string) => Date.parse(iso) / 1000;

/** A window as `start-end` and its fields. */
function brief(message): string {
  const { key: _, start, end, ...fields } = message.json();
  return [...(start ? [`${seconds(start)}-${seconds(end)}`] : []), ...Object.values(fields).map(String)].join(
    ' ',
  );
}

async function start(options, app = window) {
  const running = await startApp(app, { ...BASE, ...options });
  onTestFinished(() => running.stop());
  return {
    ...running,
    /** What the events cause to be sent. A number stands for an event at that second. */
    async after(...events: (number | string)[]) {
      await running.send(events.map((each) => (typeof each === 'number' ? event(each) : each)));
      await running.advanceClock(0);
      return running.outputs.splice(0).map(brief);
    },
    errors: async () => (await running.deadLetters()).map(({ error }) => error),
    update: (changed) => running.restart(undefined, { ...BASE, ...changed }),
  };
}

/** The JSON of one function's result over values that are given as JSON. */
async function computed(call: string, values: string[]) {
  const inputs = values.map((value) => `{"at":0,"value":${value}}`);
  const { outputs, deadLetters } = await runApp(
    window,
    { time: 'payload.at', size: '1s', 'compute.result': call },
    inputs,
  );
  const result = /"result":(.*)}$/.exec(outputs[0]?.text() ?? '')?.[1];
  return deadLetters.length > 0 ? [result, ...deadLetters.map(({ error }) => error)] : result;
}

describe('functions', () => {
  test.each([
    ['sum(payload.value)', ['0.1', '0.2'], '0.3'],
    ['sum(payload.value)', ['10.10', '"20.20"', '""', 'null'], '30.3'],
    ['sum(payload.value)', ['9007199254740991', '2', '12345678901234567890'], '12354686100489308883'],
    ['sum(payload.value)', ['1e20', '0.000000000001', '-1e20'], '0.000000000001'],
    ['sum(payload.value)', ['0.30000000000000004', '0.1'], '0.40000000000000004'],
    ['sum(payload.value)', ['null'], 'null'],
    ['avg(payload.value)', ['0.1', '0.1', '0.1'], '0.1'],
    ['SUM(payload.value) / COUNT(*)', ['1', '2'], '1.5'],
    ['-(sum(payload.value) * 1.1 - 0.3)', ['1', '2'], '-3'],
    ['count() / sum(payload.value)', ['0'], 'null'],
    ['max(payload.value)', ['9007199254740993', '9007199254740992'], '9007199254740993'],
    ['max(payload.value)', ['"9"', '"10"', '""'], '10'],
    ['min(payload.value)', ['"19.90"', '" "', '"20"'], '19.90'],
    ['min(payload.value)', ['"007"', '"010"'], '"007"'],
    ['min(payload.value)', ['"b"', '""', '"a"'], '"a"'],
    ['max(payload.value)', ['""'], 'null'],
    ['count(payload.value)', ['"1"', '""', '" "', 'null', '0'], '2'],
    ['countDistinct(payload.value)', ['"a"', '""'], '1'],
    ['min(payload.value)', ['19.90', '20'], '19.90'],
    ['countDistinct(payload.value)', ['1', '1.0', '"1"', '{"a":1.50}', '{"a":1.5}', 'null'], '3'],
    ['collect({v: payload.value})', ['3', '1.10', '2'], '[{"v":3},{"v":1.10},{"v":2}]'],
    ['last(payload)', ['1', '\n2.50'], '{"at":0,"value":2.50}'],
    ['percentile(payload.value, 0.07)', Array.from({ length: 100 }, (_, at) => `${at + 1}`), '7'],
    ['percentile(payload.value, 0)', ['0', '-1234.5', '5'], '-1230'],
    ['percentile(payload.value, 1)', ['0', '-1e-300'], '0'],
  ])('%s of %j is %s', async (call, values, expected) => expect(await computed(call, values)).toBe(expected));

  test('a value that a function cannot take fails its message alone', async () => {
    expect(await computed('count() + sum(payload.value)', ['1', '"many"', '1e999', '2'])).toEqual([
      '5',
      expect.stringContaining('sum(payload.value) got "many"'),
      expect.stringContaining('below 1e308'),
    ]);
    expect(await computed('max(payload.value)', ['1', '[2]'])).toEqual([
      '1',
      expect.stringContaining('no order'),
    ]);
  });

  test('a window that has no result is dead-lettered, and cannot be replayed as an input', async () => {
    const app = await start({
      time: 'payload.at ?: 0',
      size: '10s',
      'compute.twice': 'first(payload.value) * 2',
    });
    expect(await app.after(event(1, 'x'), 11, 21)).toEqual(['10-20 2']);
    expect(await app.errors()).toEqual([expect.stringContaining('--compute.twice has no result')]);
    await app.replayDeadLetters();
    await expect.poll(app.errors).toEqual([expect.stringContaining('cannot be replayed')]);
  });

  test('collect refuses the message that would take it past its limit', async () => {
    const large = JSON.stringify('x'.repeat(3_500_000));
    const [result, ...errors] = await computed('collect(payload.value + payload.value)', [
      large,
      large,
      large,
    ]);
    expect(JSON.parse(result)).toHaveLength(2);
    expect(errors).toEqual([expect.stringContaining('more than 16777216 characters')]);
  });
});

test('a key keeps its type, whatever its length, and is left out without --key', async () => {
  const keys = ['7', '"8"', 'true', 'null', '{"a":[1]}', '12345678901234567890', `"${'k'.repeat(200)}"`];
  const inputs = keys.map((key, at) => `{"key":${key},"at":${at}}`);
  const { outputs } = await runApp(window, { ...BASE, size: 1 }, inputs);
  expect(texts(outputs).map((text) => /^{"key":(.*),"start"/.exec(text)[1])).toEqual(keys);
  const total = await runApp(window, { 'compute.n': 'count()' }, ['a', 'b']);
  expect(texts(total.outputs)).toEqual(['{"n":1}', '{"n":2}']);
});

test('days that slide by half an hour hold each message of a repeated or skipped hour', async () => {
  for (const change of ['2021-03-28T01:00Z', '2021-10-31T01:00Z']) {
    const times = [-61, -31, -1, 0, 29, 59, 60].map((minutes) => Date.parse(change) + minutes * 60_000);
    const options = {
      ...BASE,
      size: '1d',
      slide: '30m',
      zone: 'Europe/Paris',
      'compute.all': 'collect(payload.at)',
    };
    const { outputs } = await runApp(
      window,
      options,
      times.map((at) => event(at / 1000)),
    );
    expect(outputs.length).toBeGreaterThan(47);
    for (const { start, end, all } of outputs.map((message) => message.json()))
      expect(all).toEqual(times.filter((at) => at >= Date.parse(start) && at < Date.parse(end)));
  }
});

test.each([
  ['1h', 'Asia/Kolkata', '2021-06-01', ['23:30-00:30 1', '00:30-01:30 2', '01:30-02:30 1']],
  ['1h', 'Asia/Kathmandu', '2021-06-01', ['23:15-00:15 1', '00:15-01:15 2', '01:15-02:15 1']],
  ['1h', 'Europe/Berlin', '2021-10-31', ['00:00-01:00 2', '01:00-02:00 2']],
  ['6h', 'Europe/Berlin', '2021-06-01', ['22:00-04:00 4']],
  ['6h', 'Europe/Berlin', '2021-03-28', ['23:00-04:00 4']],
  ['6h', 'Europe/Berlin', '2021-10-31', ['22:00-05:00 4']],
])('windows of %s follow the clocks of %s on %s', async (size, zone, day, expected) => {
  const inputs = [0, 1800, 3600, 5400].map((second) => event(seconds(day) + second));
  const { outputs } = await runApp(window, { ...BASE, size, zone, 'compute.n': 'count()' }, inputs);
  const windows = outputs.map((message) => message.json());
  expect(
    windows.map(({ start, end, n }) => `${start.slice(11, 16)}-${end.slice(11, 16)} ${String(n)}`),
  ).toEqual(expected);
});

describe('lateness', () => {
  const count = { 'compute.n': 'count()' };
  const late = (second: number) =>
    expect.stringContaining(`its time is ${new Date(second * 1000).toISOString()}`);

  test('a message is late once the first of its windows has closed', async () => {
    const app = await start({ size: '20s', slide: '10s', ...count });
    expect(await app.after(1, 2, 19, 10, 9)).toEqual(['-10-10 2']);
    expect(await app.errors()).toEqual([late(9)]);
    expect(await app.after(100)).toEqual(['0-20 4', '10-30 2']);
    expect(app.status().eventTime.timers).toBe(1);
  });

  test('a message behind the clock joins or starts a session, unless it may touch a closed one', async () => {
    const app = await start({ gap: '10s', ...count });
    expect(await app.after(0, 1, 15, 10, 11, event(8, 1, 'b'), event(5, 1, 'c'))).toEqual(['0-11 2']);
    expect(await app.after(20, 28, 36, 12, 100)).toEqual(['8-18 1', '11-46 6']);
    expect(await app.errors()).toEqual([late(10), late(5)]);
  });

  test('--late=update sends a window again for as long as --keep says, and then frees it', async () => {
    const app = await start({ size: '10s', late: 'update', keep: '30s', ...count });
    expect(await app.after(1, 2, 25, 3, 14)).toEqual(['0-10 2', '0-10 3', '10-20 1']);
    expect(await app.after(40, 4, 15)).toEqual(['20-30 1', '10-20 2']);
    expect(await app.errors()).toEqual([late(4)]);
    await app.after(event(100, 1, 'b'));
    expect(app.status().eventTime.timers).toBe(1);
  });
});

describe('an update', () => {
  test('keeps the functions that stay, and gives null for a new one in the windows that were open', async () => {
    const shape = { size: '20s', slide: '10s' };
    const app = await start({
      ...shape,
      'compute.a': 'collect(payload.at)',
      'compute.n': 'sum(payload.value)',
    });
    await app.after(1, 2, 11);
    await app.update({
      ...shape,
      'compute.new': 'countDistinct(payload.at)',
      'compute.sum': 'sum( payload . value )',
    });
    expect(await app.after(12, 21, 50)).toEqual(['0-20 null 4', '10-30 null 3', '20-40 1 1']);
    expect(app.log.join()).toContain('An update changed --compute');
    await app.finish();
    expect(await app.errors()).toEqual([]);
  });

  test('of --size dead-letters the windows that it leaves incomplete, old and new', async () => {
    const count = { 'compute.n': 'count()' };
    const app = await start({ size: '10s', ...count });
    await app.after(1, 2, event(3, 1, 'quiet'));
    await app.update({ size: '20s', ...count });
    expect(await app.after(4, 21, 41)).toEqual(['0-10 1', '20-40 1']);
    await app.finish();
    expect((await app.deadLetters()).map(({ message, error }) => [brief(message), error])).toEqual([
      ['0-10 2', expect.stringContaining('changed the windows while this one was open')],
      ['0-20 1', expect.stringContaining('lacks messages')],
    ]);
  });

  test('of --size dead-letters a window whose first part was sent and freed before it', async () => {
    const count = { 'compute.n': 'count()' };
    const app = await start({ size: '10s', ...count });
    expect(await app.after(1, 2, event(25, 1, 'b'))).toEqual(['0-10 2']);
    await app.update({ size: '60s', ...count });
    await app.after(event(26, 1, 'b'));
    await app.restart();
    expect(await app.after(27, 61, 121)).toEqual(['60-120 1']);
    expect((await app.deadLetters()).map(({ message }) => brief(message))).toEqual([
      '20-30 1',
      '0-60 1',
      '0-60 1',
    ]);
  });

  test('of --keep does not correct a window that is gone', async () => {
    const options = { size: '10s', 'compute.n': 'count()' };
    const app = await start(options);
    expect(await app.after(1, 2, 15)).toEqual(['0-10 2']);
    await app.update({ ...options, late: 'update' });
    expect(await app.after(3, 25, 16)).toEqual(['10-20 1', '10-20 2']);
    expect(await app.errors()).toEqual([expect.stringContaining('is late')]);
  });

  test('from any kind of window to any other accounts for every message', async () => {
    const shapes = [{ size: '10s' }, { size: '10s', slide: '5s' }, { gap: '10s' }, {}];
    const all = { 'compute.all': 'collect(payload.at)' };
    for (const [before, after] of shapes.flatMap((one) => shapes.map((other) => [one, other]))) {
      const app = await start({ ...before, ...all });
      await app.send([1, 2, 6].map((second) => event(second)));
      await app.advanceClock(0);
      await app.update({ ...after, ...all });
      await app.send([7, 100].map((second) => event(second)));
      await app.finish();
      const results = [...app.outputs, ...(await app.deadLetters()).map(({ message }) => message)];
      const times = new Set(results.flatMap((message) => message.json().all));
      expect(times).toEqual(new Set([1000, 2000, 6000, 7000, 100_000]));
    }
  });

  test('of a join from latest dead-letters what was waiting', async () => {
    const app = await start({ with: 'second', type: 'latest' }, join);
    await app.after(1);
    await app.update({ with: 'second', within: '1s' });
    await app.finish();
    expect(await app.errors()).toEqual([expect.stringContaining('changed --type')]);
  });
});

test('a whole number is one key however it is spelt, and in one partition', async () => {
  const keys = ['3.0', '3', '3.00', '12345678.0', '12345678', '"3.0"'];
  const inputs = keys.map((key) => `{"at":0,"key":${key}}`);
  const { outputs } = await runApp(window, { ...BASE, size: '1s', compute: { n: 'count()' } }, inputs);
  const counts = outputs.map((message) => message.json()).map(({ key, n }) => JSON.stringify([key, n]));
  expect(counts.toSorted()).toEqual(['["3.0",1]', '[12345678,2]', '[3,3]']);
  const hashOf = compileHash({ stateKeyExpression: BASE.key });
  expect(new Set(inputs.map((input) => hashOf(new Message(input)))).size).toBe(2);
});

test('a join keeps the spelling of JSON, and quotes other text', async () => {
  const app = await start({ with: 'second', key: '1', time: '0', within: '1s' }, join);
  await app.send('{\n "price": 19.90 }');
  await app.sendSecond(['paid "in full"', '{"id":12345678901234567890}']);
  await app.finish();
  expect(texts(app.outputs)).toEqual([
    '{"left":{"price":19.90},"right":"paid \\"in full\\""}',
    '{"left":{"price":19.90},"right":{"id":12345678901234567890}}',
  ]);
});

describe('at create', () => {
  const manifests = [time, window, join, lookup, transform, log].map(manifestOf);
  const catalog = {
    find(type, name) {
      const manifest = manifests.find((each) => each.type === type && each.name === name);
      return manifest && { type, name, version: '1', uri: `builtin:${name}`, manifest };
    },
    names: () => [],
  };

  function refusal(stage: string): [marked: string, text: string] {
    const definition = `time | ${stage} | log`;
    try {
      checkDefinition({ name: 'test', definition, catalog });
    } catch (error) {
      return [definition.slice(error.span.start, error.span.end), formatDiagnostic(error)];
    }
    throw new Error('It was accepted.');
  }

  test.each([
    ["window --compute.a='summ(payload.a)'", 'summ', 'Did you mean sum?'],
    ["window --compute.a='sum()'", 'sum', 'takes one argument, not 0'],
    ["window --compute.a='maxBy(payload)'", 'maxBy', 'takes two arguments'],
    ["window --compute.a='sum(amount)'", 'amount', 'A message has no "amount"'],
    ["window --compute.a='sum(payload.a + * 2)'", '*', 'Expected a value'],
    ["window --compute.a='sum(count())'", 'count', 'cannot be nested'],
    ["window --compute.a='percentile(payload.a, 99)'", '99', 'from 0 to 1'],
    ["window --compute.a='count() > 2'", '>', 'combine only with numbers'],
    ['window --compute.a=payload.a', 'payload', 'outside any aggregate function'],
    ["window --compute.start='count()'", 'compute.start', 'Choose a name other than key, start, end'],
    ['window --time=at', 'at', '--time is not a valid expression'],
    ['window --key=payload.a+*2', '*', '--key is not a valid expression'],
    ['window --zone=Paris', 'Paris', 'no time zone'],
    ['window --time-format=secs', 'secs', 'Give seconds'],
    ['window --size=0', '0', 'at least 1 ms'],
    ['window --slide=1s', 'slide', '--slide needs --size'],
    ['window --size=1s --slide=2s', 'slide', 'greater than --size'],
    ['window --size=1s --gap=2s', 'gap', 'cannot be combined with --size'],
    ['window --late=update', 'late', 'needs --size or --gap'],
    ['window --size=1s --keep=1m', 'keep', 'needs --late=update'],
    ['join --with=b --key=payload.a', 'join', '--type=inner needs --within'],
    ['lookup --key=payload.a', 'key', 'needs --url or --table'],
    ['lookup --key=payload.a --url=sqlite:a.db', 'url', 'needs --query'],
    ['lookup --key=payload.a --table=a.csv --query=x', 'table', 'cannot be combined with --url or --query'],
    ['lookup --key=payload.a --url=sqlite:a.db --query=x --key-column=a', 'key-column', 'needs --table'],
    ['transform --expression=1 --set.a=2', 'expression', 'cannot be combined with --set or --remove'],
    ['transform --remove=a --expression=1', 'expression', 'use two stages'],
  ])('%s is refused', (stage, marked, text) => {
    expect(refusal(stage)).toEqual([
      expect.stringMatching(`^(--)?${marked.replace(/\W/g, '\\$&')}$`),
      expect.stringContaining(text),
    ]);
  });

  test('a placeholder is checked when the stage starts', async () => {
    const definition = 'time | window --size=${SIZE:1s} --slide=2s | log';
    expect(checkDefinition({ name: 'test', definition, catalog })).toEqual([]);
    await expect(startApp(window, { size: '${SIZE:1s}', slide: '2s' })).rejects.toThrow(
      'greater than --size',
    );
  });
});
