import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import transform from '../../apps/processors/transform.ts';
import generator from '../../apps/sources/load-generator.ts';
import { configure, defineSource, merge, Message, pipe, PipeError, zip } from '../index.ts';

async function valuesOf(...steps) {
  const values = [];
  await pipe(...steps, (value) => values.push(value)).run();
  return values;
}

function* endless() {
  for (let n = 0; ; n++) yield n;
}

function managed(events: string[], name: string, run) {
  return { setup: () => events.push(`+${name}`), run, cleanup: () => events.push(`-${name}`) };
}

test('functions and generators pass values as they are', async () => {
  const values = await valuesOf(
    async function* () {
      yield* [1, 2, 3];
    },
    (n) => (n === 2 ? undefined : n),
    function* (n) {
      yield* [n, n * 10];
    },
    async (n) => new Date(n),
    async function* (date) {
      yield [date, null];
    },
  );
  expect(values).toEqual([1, 10, 3, 30].map((n) => [new Date(n), null]));
});

test('apps take values as payloads, and give messages', async () => {
  const messages = await valuesOf([{ n: 2 }], configure(transform, { expression: 'payload.n * 2' }));
  expect(messages.map((message) => message.text())).toEqual(['4']);
  expect(() => pipe([], configure(transform, { expresion: '1' }), () => {})).toThrow('no option expresion');
});

test('a concurrent step works on several values at once, and keeps their order', async () => {
  let [busy, most] = [0, 0];
  const run = async (n) => {
    most = Math.max(most, ++busy);
    await sleep(n % 5);
    busy--;
    return n;
  };
  const numbers = [...Array(40).keys()];
  expect(await valuesOf(numbers, { run, concurrency: 4 })).toEqual(numbers);
  expect(most).toBe(4);
});

test('a failed value ends the run, unless someone takes it', async () => {
  const cause = new Error('odd');
  const events: string[] = [];
  const failing = managed(events, 'step', (n) => (n === 1 ? Promise.reject(cause) : n));
  const error = await pipe(
    managed(events, 'source', endless),
    failing,
    managed(events, 'sink', () => {}),
  )
    .run()
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PipeError);
  expect(error).toMatchObject({ value: 1, cause });
  expect(events.sort()).toEqual(['+sink', '+source', '+step', '-sink', '-source', '-step']);

  const failures = [];
  const report = await pipe([0, 1, 2], failing, () => {}).run({
    onFailure: ({ value }) => failures.push(value),
  });
  expect([failures, report.failed, report.stages[2].received]).toEqual([[1], 1, 2]);
});

test('what a failing source gave is still handled, and it is not started again', async () => {
  const seen = [];
  function* source() {
    yield 1;
    throw new RangeError('broken');
  }
  await expect(pipe(source, (n) => seen.push(n)).run()).rejects.toThrow(RangeError);
  expect(seen).toEqual([1]);
});

test('a failed setup cleans up the other steps', async () => {
  const events: string[] = [];
  const sink = {
    ...managed(events, 'sink', () => {}),
    setup: () => sleep(20).then(() => Promise.reject(new Error('no disk'))),
  };
  await expect(pipe(managed(events, 'source', endless), sink).run()).rejects.toThrow('no disk');
  expect(events).toEqual(['+source', '-source']);
});

test('a slow sink holds the source back, and a signal stops it without loss', async () => {
  const stop = new AbortController();
  let [made, seen, lead] = [0, 0, 0];
  function* source() {
    for (;;) yield made++;
  }
  const sink = async () => {
    lead = Math.max(lead, made - ++seen);
    if (seen % 1000 === 0) await sleep(5);
    if (seen === 30_000) stop.abort();
  };
  expect(await pipe(source, sink).run({ signal: stop.signal })).toMatchObject({ interrupted: true });
  expect(seen).toBe(made);
  expect(lead).toBeLessThan(12_000);
});

test('a source that waits for ever can be stopped', async () => {
  const stop = new AbortController();
  async function* source() {
    yield 1;
    await new Promise(() => {});
  }
  expect((await pipe(source, () => stop.abort()).run({ signal: stop.signal })).stages[1].received).toBe(1);
});

test('a source app hears that a message is held only once the sink has it', async () => {
  const events: string[] = [];
  const create =
    () =>
    async ({ emit }) => {
      for (const payload of ['good', 'bad'])
        await emit(payload).then(() => events.push(`deleted ${payload}`));
    };
  const sink = async (message) => {
    await sleep(10);
    if (message.text() === 'bad') throw new Error('refused');
    events.push('stored');
  };
  await expect(pipe(defineSource({ name: 'queue', description: '', create }), sink).run()).rejects.toThrow(
    'refused',
  );
  expect(events).toEqual(['stored', 'deleted good']);
});

test('zip ends with its shortest source, and cleans up the others', async () => {
  const events: string[] = [];
  const pairs = await valuesOf(zip(['a', 'b'], managed(events, 'numbers', endless)));
  expect(pairs).toEqual([
    ['a', 0],
    ['b', 1],
  ]);
  expect(events).toEqual(['+numbers', '-numbers']);
});

test('merge takes any sources, and fails when one does', async () => {
  const numbers = [...Array(1000).keys()];
  const values = await valuesOf(merge(numbers, configure(generator, { messageCount: 3 })));
  expect(values.filter((value) => typeof value === 'number')).toEqual(numbers);
  expect(values).toHaveLength(1003);
  await expect(valuesOf(merge(endless, () => Promise.reject(new Error('gone'))))).rejects.toThrow('gone');
});

/** A source that deletes each message once it hears that it is held. */
function queueOf(waiting: string[]) {
  const create =
    () =>
    async ({ emit, signal }) => {
      while (waiting.length > 0 && !signal.aborted) await emit(waiting[0]).then(() => waiting.shift());
    };
  return defineSource({ name: 'queue', description: '', create });
}

test('a queue in a zip keeps the messages that got no partner', async () => {
  const waiting = ['a', 'b', 'c', 'd'];
  const pairs = await valuesOf(zip(queueOf(waiting), [1, 2]), ([message, n]) => message.text() + n);
  expect([pairs, waiting]).toEqual([
    ['a1', 'b2'],
    ['c', 'd'],
  ]);
});

test('a queue in a merge keeps what the sink has not taken', async () => {
  const waiting = ['good', 'bad', 'later'];
  const sink = async (message) => {
    await sleep(5);
    if (message.text() === 'bad') throw new Error('refused');
  };
  await expect(pipe(merge(merge(queueOf(waiting)), []), sink).run()).rejects.toThrow('refused');
  expect(waiting).toEqual(['bad', 'later']);
});

test('a merge that is stopped passes on all that its sources gave', async () => {
  const stop = new AbortController();
  let [made, seen] = [0, 0];
  function* source() {
    for (;;) yield made++;
  }
  await pipe(merge(source, source), () => ++seen === 5000 && stop.abort()).run({ signal: stop.signal });
  expect(seen).toBe(made);
});

test('a key and headers reach the next app through any number of functions', async () => {
  const source = [new Message('a', { contentType: 'text/plain', tag: 't' }, 'k')];
  const [message] = await valuesOf(
    source,
    (each) => each.text(),
    (text) => `${text}!`,
    transform,
  );
  expect([message.text(), message.key, message.headers.tag]).toEqual(['a!', 'k', 't']);
});

test('a join takes a source as its second input, and an array has no late values', async () => {
  const { default: join } = await import('../../apps/processors/join.ts');
  const at = (id: number, minute: number) => ({ id, at: minute * 60_000 });
  const options = { key: 'payload.id', time: 'payload.at', within: 60_000 };
  const pairs = [];
  const secondInput = [at(2, 20), at(3, 21), at(1, 1)];
  await pipe([at(1, 0), at(2, 5), at(3, 21)], configure(join, options, { secondInput }), (pair) =>
    pairs.push(pair.json().left.id),
  ).run();
  expect(pairs.sort((one, other) => one - other)).toEqual([1, 3]);
});
