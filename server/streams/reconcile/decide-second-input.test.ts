import { expect, test } from 'vitest';
import { planStream } from '../../../plan/streams/plan.ts';
import { specHash } from '../../../plan/streams/hash.ts';
import { eventTimeCatalog as catalog } from '../../../test/support/event-time-catalog.ts';
import { describeChange } from '../releases/describe.ts';
import { NO_RESOURCES } from '../releases/intent.ts';
import { groupsOf, instanceIds } from '../releases/topology.ts';
import { decideRest } from './decide-rest.ts';
import { decideStop } from './decide-stop.ts';
import { orderFor } from './step.ts';
import { hasLastingBacklog } from './upstream.ts';

function release(definition: string, properties = {}) {
  const { stages, warnings } = planStream({
    name: 's',
    definition,
    properties,
    serverProperties: {},
    catalog,
  });
  return {
    stages: stages.map((spec) => ({ spec, hash: specHash(spec), since: 1 })),
    warnings,
    timeoutMs: 1000,
  };
}

/** Every stage runs and has messages in flight, unless `phases` says that it is paused, idle or gone. */
function observed(intent, emptied: string[], phases = {}) {
  const instances = (intent.current ?? intent.stopping.release).stages.flatMap((stage) => {
    const phase = phases[stage.spec.label];
    const status = { phase: phase === 'paused' ? phase : 'running', inFlight: phase ? 0 : 1 };
    const seen = { phase: 'running', controlUrl: 'known', status, order: { paused: phase === 'paused' } };
    return phase === 'gone' ? [] : instanceIds(stage).map((id) => ({ id, ...seen }));
  });
  return {
    record: { intent: { resources: NO_RESOURCES, ...intent } },
    instances,
    emptied: new Set(emptied),
    waitedMs: 0,
    drainTimeoutMs: 1000,
    readersOf: () => [],
    ceilingsOf: () => undefined,
    busyWriterOf: (destination) => (destination === 'payments' ? 'It is paused.' : undefined),
  };
}

function rest(current, next, emptied: string[], phases = {}) {
  const { holds, waiting } = decideRest(current, next, observed({ current, next }, emptied, phases));
  return [
    [...holds].map(([{ spec }, hold]) => `${hold} ${spec.label}`).join(', '),
    waiting?.stage.spec.label,
  ];
}

const JOIN = 'http | pairs --key=payload.id --with=payments | log';
const TWO = { 'deployer.pairs.count': '2' };
const [one, two] = [release(JOIN), release(JOIN, TWO)];

test('scaling up does not wait for a second input that is never empty', () => {
  expect(rest(one, two, [], { http: 'paused' })).toEqual(['pause http', 'pairs']);
  expect(rest(one, two, ['pairs'], { http: 'paused' })).toEqual(['pause http, pause pairs', 'pairs']);
  expect(rest(one, two, ['pairs'], { http: 'paused', pairs: 'paused' })[1]).toBeUndefined();
});

test('scaling down pauses the step before the second input, and empties both links', () => {
  const phases = { http: 'paused', 'pairs-with-repartition': 'paused', pairs: 'idle' };
  expect(rest(two, one, ['pairs'], phases)).toEqual(['pause http, pause pairs-with-repartition', 'pairs']);
  expect(rest(two, one, ['pairs', 'pairs --with'], phases)[1]).toBeUndefined();
  expect(describeChange(two, one).drains).toEqual(['s.http', 's.pairs-with-repartition']);
});

test.each(['--with=refunds', '--with=payments --with-key=payload.order'])('%s ends the state', (options) => {
  const next = release(JOIN.replace('--with=payments', options));
  expect(describeChange(one, next).warnings.join()).toContain('since its --with or --with-key changes');
  expect(rest(one, next, ['pairs', 'pairs --with'], { http: 'paused', pairs: 'paused' })[0]).toContain(
    'end pairs',
  );
  expect(describeChange(one, two).warnings).toEqual([]);
});

test("the plan warns of a join's longer --within alone", () => {
  const within = (text: string) => {
    const planned = release(JOIN);
    const { spec } = planned.stages[1];
    spec.options.within = text;
    spec.app.uri = 'builtin:join';
    return planned;
  };
  const warnings = (from, to) => describeChange(within(from), within(to)).warnings;
  expect(warnings('30m', '1h')).toEqual([
    expect.stringMatching(/"pairs" has already freed.*30m.*--within=1h/),
  ]);
  expect(warnings('30m', '${WITHIN}')).toHaveLength(1);
  expect([warnings('1h', '30m'), warnings('1h', '60m')]).toEqual([[], []]);
});

test('a stage that sends progress is paused once it has drained, so that the next link stays empty', () => {
  const line = 'http | pure | totals --key=payload.k | log';
  const [from, to] = [release(line), release(line, { 'deployer.totals.count': '2' })];
  expect(rest(from, to, ['pure', 'totals'], { http: 'paused', pure: 'idle' })).toEqual([
    'pause http, pause pure',
    'pure',
  ]);
});

test('an undeployment drains the first input, however busy the second is', () => {
  const stop = (emptied) =>
    decideStop(one, observed({ stopping: { release: one } }, emptied, { http: 'gone' })).map(
      ({ type, id, order }) => id?.label ?? `${type} ${order.draining}`,
    );
  expect(stop([])).toEqual(['order true']);
  expect(stop(['pairs'])).toEqual(['pairs']);
});

test('only a stage that reads a destination without progress is told of its writers', () => {
  const told = (current) =>
    current.stages.flatMap((stage) =>
      orderFor(stage, true, false, observed({ current }, [])).upstreamBusy ? stage.spec.label : [],
    );
  expect([told(one), told(two), told(release(':payments > log'))]).toEqual([
    ['pairs'],
    ['pairs-with-repartition'],
    [],
  ]);
});

test("the step before a second input does not interrupt the first input's path", () => {
  expect(groupsOf(two).map(({ label, upstream, second }) => [label, upstream, second])).toEqual([
    ['pairs-with-repartition', [], true],
    ['pairs', ['http'], undefined],
    ['pairs', [], true],
    ['log', ['http', 'pairs'], undefined],
  ]);
});

test('a backlog lasts if the stage has not worked it off by the next check', () => {
  const reading = (backlog, received) => ({
    backlog,
    instances: [{ id: 'a', restarts: 0, counters: { received } }],
  });
  expect(hasLastingBacklog(reading(5, 100), reading(5, 0))).toBe(false);
  expect(hasLastingBacklog(reading(900, 100), reading(1000, 0))).toBe(true);
  expect(hasLastingBacklog(reading(1, 0), reading(1, 0))).toBe(true);
  expect(hasLastingBacklog(reading(0, 0), undefined)).toBe(false);
});
