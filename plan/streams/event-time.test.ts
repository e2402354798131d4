import { describe, expect, test } from 'vitest';
import { eventTimeCatalog as catalog } from '../../test/support/event-time-catalog.ts';
import { inputsOf } from '../spec.ts';
import { specHash } from './hash.ts';
import { Neighbours } from './neighbours.ts';
import { planStream } from './plan.ts';
import { withoutLostProgress } from './progress.ts';
import { idleSecondInputWarning, tapsLast } from './taps.ts';

const plan = (definition, properties = {}, { streams = [], ...more } = {}) =>
  planStream({
    name: 's',
    definition,
    properties,
    serverProperties: {},
    catalog,
    neighbours: new Neighbours(streams),
    ...more,
  });
const stages = (...input: Parameters<typeof plan>) =>
  Object.fromEntries(plan(...input).stages.map((spec) => [spec.label, spec]));
const counts = (byLabel) =>
  Object.fromEntries(Object.entries(byLabel).map(([label, n]) => [`deployer.${label}.count`, String(n)]));

/** The labels of the stages that send progress. Their readers, and no others, must expect it. */
function senders(specs) {
  const sending = specs.filter(({ output }) => output?.progress);
  const expecting = specs.flatMap(inputsOf).filter(({ progress }) => progress);
  expect(expecting.map(({ group }) => group.destination).sort()).toEqual(
    sending.map(({ output }) => output.link.destination).sort(),
  );
  return sending.map(({ label }) => label);
}

const TOTALS = 'totals --key=payload.k --time=payload.at';
const LINE = `http | pure | ${TOTALS} | log`;
const SHOP = { name: 'shop', definition: 'http | pure | log' };

describe('progress', () => {
  test.each([
    [LINE, {}, ['http', 'pure']],
    [LINE, { 'deployer.*.fuse': 'true' }, ['http', 'pure']],
    [LINE, { 'app.http.producer.wire': 'plain' }, ['pure']],
    [LINE, { 'app.pure.producer.wire': 'plain' }, []],
    [`http | spring | pure | ${TOTALS} | log`, {}, ['pure']],
    [`:in > pure | ${TOTALS} | log`, {}, ['pure']],
    [`:in > ${TOTALS} | log`, counts({ totals: 2 }), ['totals-repartition']],
    [`http | a: ${TOTALS} | b: ${TOTALS} | log`, {}, ['http', 'a']],
    ['http | pure | log', {}, []],
  ])('%s with %j', (definition, properties, labels) => {
    expect(senders(plan(definition, properties).stages)).toEqual(labels);
  });

  test.each([
    ['a Spring tap', ':s.http > spring-log'],
    ['another writer', 'time > :s.http'],
    ['another stream in the same group', ':s.http --group=s > log'],
  ])('starts after a link with %s', (_, definition) => {
    expect(senders(plan(LINE, {}, { streams: [{ name: 'other', definition }] }).stages)).toEqual(['pure']);
  });

  test('is not planned in one process', () => {
    expect(senders(plan(LINE, {}, { inProcess: true }).stages)).toEqual([]);
  });

  test('each partition has one reader', () => {
    const { http, pure, totals } = stages(LINE, {
      ...counts({ pure: 3 }),
      'app.pure.producer.partitionCount': '4',
    });
    expect(http.output).toMatchObject({ byPosition: true, link: { keyed: true, partitions: 12 } });
    expect(pure.input.group.partitions).toBe(12);
    expect(pure.output.link).toMatchObject({ keyed: false, partitions: 1 });
    expect(pure.output.eventTime).toBeUndefined();
    expect(totals.input.group.partitions).toBeUndefined();
  });

  test('the producer of a partitioned link is told how to read the time', () => {
    const { http, pure } = stages(LINE, counts({ totals: 2 }));
    expect(pure.output.eventTime).toEqual({ time: 'payload.at', lateness: '10000' });
    expect(http.output.eventTime).toBeUndefined();
  });

  test('scaling a producer replaces its own instances, which must know their number, and not its reader', () => {
    const [one, three] = [1, 3].map((http) => stages(LINE, counts({ http })));
    expect(specHash(three.http)).not.toBe(specHash(one.http));
    expect(specHash(three.pure)).toBe(specHash(one.pure));
  });

  test('a link that a tap has made plain ends it', () => {
    const specs = plan(`http | a: pure | b: pure | ${TOTALS} | log`).stages;
    expect(withoutLostProgress(specs)).toEqual(specs);
    specs[1].output.link.wire = 'plain';
    expect(senders(withoutLostProgress(specs))).toEqual(['b']);
  });
});

describe('a second input', () => {
  const join = (name, more = '') => `:orders > pairs --key=payload.id --with=${name} ${more} | log`;

  test.each(['orders', ':orders'])('%s has a group of its own', (name) => {
    const { input, secondInput } = stages(join(name), { 'app.pairs.consumer.maxAttempts': '5' }).pairs;
    expect(input.group).toMatchObject({ destination: 'orders', name: 's' });
    expect(secondInput.group).toEqual({ destination: 'orders', name: 's.pairs.with', start: 'earliest' });
    expect(secondInput).toMatchObject({ tap: false, deadLetters: true, retry: { maxAttempts: 5 } });
  });

  test("another stream's link is tapped", () => {
    const { secondInput } = stages(join('shop.pure'), {}, { streams: [SHOP] }).pairs;
    expect(secondInput).toMatchObject({ tap: true, group: { destination: 'shop.pure', start: 'latest' } });
  });

  test('an earlier link of its own stream is not fused', () => {
    const { http, pairs } = stages('http | pure | pairs --with=s.http | log', { 'deployer.*.fuse': 'true' });
    expect(http.output.link.direct).toBeUndefined();
    expect(pairs.secondInput.group.destination).toBe('s.http');
    expect(pairs.secondInput.progress).toBeUndefined();
  });

  test('several instances get both inputs partitioned alike', () => {
    const definition = join(
      'payments',
      '--with-key=payload.order --time=payload.at --with-time=payload.paid',
    );
    const planned = stages(definition, counts({ pairs: 2 }));
    expect(Object.keys(planned)).toEqual(['pairs-repartition', 'pairs-with-repartition', 'pairs', 'log']);
    const { pairs, 'pairs-repartition': first, 'pairs-with-repartition': second } = planned;
    expect(second.input.group).toEqual(stages(definition).pairs.secondInput.group);
    expect(second).toMatchObject({ marks: true, deterministic: expect.stringMatching(/./), count: 1 });
    expect([first, second].map(({ output }) => [output.stateKeyExpression, output.eventTime.time])).toEqual([
      ['payload.id', 'payload.at'],
      ['payload.order', 'payload.paid'],
    ]);
    expect(inputsOf(pairs).map(({ group }) => [group.destination, group.partitions])).toEqual([
      ['s.pairs-repartition', 12],
      ['s.pairs-with-repartition', 12],
    ]);
    expect(senders(Object.values(planned))).toEqual([first.label, second.label]);
  });

  test('a key that only the stage can work out leaves one reader for both', () => {
    const { stages: specs, warnings } = plan(join('payments', '--with-key=${KEY}'), counts({ pairs: 2 }));
    expect(inputsOf(specs[0]).map(({ singleReader }) => singleReader)).toEqual([true, true]);
    expect(warnings.join()).toContain('Write --with-key without placeholders');
  });

  test('in one process it has one instance', () => {
    const { stages: specs } = plan(join('shop.pure'), counts({ pairs: 3 }), {
      inProcess: true,
      neighbours: undefined,
    });
    expect(specs.map(({ label, count }) => `${label} ${count}`)).toEqual(['pairs 1', 'log 1']);
    expect(specs[0].secondInput.group.destination).toBe('shop.pure');
  });

  test.each([
    ['nowhere.http', 'unknown-stream'],
    ['shop.htp', 'unknown-label'],
    ['shop.log', 'no-output'],
    ['s.nothing', 'unknown-label'],
    ['s.pairs', 'own-tap'],
    ['s.pure', 'own-tap'],
    ['out', 'own-tap'],
    ['a,b', 'invalid-option'],
    ['${NAME}', 'invalid-option'],
  ])('--with=%s is refused', (name, code) => {
    const definition = `:in > pairs --with=${name} | pure > :out`;
    const start = definition.indexOf('=') + 1;
    expect(() => plan(definition, {}, { streams: [SHOP] })).toThrow(
      expect.objectContaining({ code, span: { start, end: start + name.length } }),
    );
  });

  test('a dotted name needs no stream with a colon, or once it is being read', () => {
    const previous = plan(join(':shop.pure'));
    expect(stages(join('shop.pure'), {}, { previous }).pairs.secondInput.tap).toBe(false);
  });

  test('a warning says when the stream that it taps is not deployed', () => {
    const definition = join('shop.pure');
    const reader = { name: 's', definition, plan: plan(definition, {}, { streams: [SHOP] }) };
    const warning = (shop) => idleSecondInputWarning('s', new Neighbours([reader, shop]));
    expect(warning(SHOP)).toContain('No deployed stream writes to :shop.pure');
    expect(warning({ ...SHOP, plan: plan(SHOP.definition, {}, { name: 'shop' }) })).toBeUndefined();
  });

  test('its stream is known as a reader, and is applied after the streams that it reads', () => {
    const reader = { name: 's', definition: ':a.http > pairs --with=shop.pure | log' };
    const streams = [reader, SHOP, { name: 'a', definition: 'http | log' }];
    expect(new Neighbours(streams).readers('shop.pure', 'shop')).toMatchObject([{ stream: 's' }]);
    expect(tapsLast(streams).map(({ name }) => name)).toEqual(['shop', 'a', 's']);
  });
});

test('a stage with a clock is told that it follows a join, up to the next such stage', () => {
  const definition = `http | pairs --key=payload.id --with=payments | pure | a: ${TOTALS} | b: ${TOTALS} | log`;
  const following = plan(definition, counts({ a: 2 })).stages.filter(({ input }) => input?.followsJoin);
  expect(following.map(({ label }) => label)).toEqual(['a']);
});
