import { expect, test } from 'vitest';
import { Neighbours } from '../../../plan/streams/neighbours.ts';
import { planStream } from '../../../plan/streams/plan.ts';
import { catalog as common } from '../../../test/support/catalog.ts';
import { groupsOf, instanceIds } from '../releases/topology.ts';
import { guaranteeOf } from './guarantee.ts';

const APPS = {
  journal: ['source', { exactlyOnce: true }],
  socket: ['source', {}],
  pure: ['processor', { deterministic: true }],
  script: ['processor', {}],
  spring: ['processor', { foreign: true }],
  sum: ['processor', { stateful: true, key: { option: 'key', default: 'payload' } }],
  pairs: [
    'processor',
    { stateful: true, key: { option: 'key' }, secondInput: true },
    { with: { type: 'string' } },
  ],
  table: ['sink', { exactlyOnce: true }],
  screen: ['sink', {}],
};
const catalog = {
  ...common,
  find(type, name) {
    const [ownType, traits, properties = {}] = APPS[name] ?? [];
    if (ownType !== type) return common.find(type, name);
    const manifest = { name, type, description: '', options: { properties }, ...traits };
    return { name, type, version: '1.0', uri: `builtin:${type}/${name}`, manifest };
  },
};

/** Deploys the streams in turn, and gives what limits the last stage of the last. `statuses` is by label. */
async function limitsOf(definitions: Record<string, string>, properties = {}, statuses = {}) {
  const neighbours = new Neighbours();
  const views = new Map();
  for (const [name, definition] of Object.entries(definitions)) {
    const input = { name, definition, properties: properties[name] ?? {}, serverProperties: {} };
    const plan = planStream({ ...input, catalog, neighbours });
    const release = { stages: plan.stages.map((spec) => ({ spec, hash: '', since: 1 })) };
    neighbours.set({ name, definition, plan, groups: groupsOf(release).map(({ group }) => group) });
    const seen = release.stages.flatMap((stage) =>
      instanceIds(stage).map((id) => ({ id, status: { phase: 'running', ...statuses[id.label] } })),
    );
    views.set(name, { release, seen });
  }
  const view = [...views.values()].at(-1);
  const viewOf = async (name: string) => views.get(name);
  const { level, limits } = await guaranteeOf(view.release.stages.at(-1), view, {
    neighbours,
    viewOf,
    unmarkedLinksOf: async () => [],
  });
  expect(level).toBe(limits.length === 0 ? 'exactly once' : 'at least once');
  return limits.map(({ at, reason }) => `${at}: ${reason}`);
}

const BY_PAYLOAD = { 'app.script.producer.partitionKeyExpression': 'payload' };

test.each([
  [{ s: 'journal | table' }, {}],
  [{ s: 'journal | script | sum | pure | table' }, { s: { 'deployer.*.count': '3' } }],
  [{ s: 'journal | script | table' }, { s: { ...BY_PAYLOAD, 'deployer.table.count': '2' } }],
  [{ s: 'journal | pure | screen', tap: ':s.pure > sum | table' }, { tap: { 'deployer.sum.count': '2' } }],
])('%j with %j is exact', async (definitions, properties) => {
  expect(await limitsOf(definitions, properties)).toEqual([]);
});

test.each([
  [{ s: 'socket | sum | table' }, {}, /^socket: .*read a message before/],
  [{ s: 'journal | screen' }, {}, /^screen: .*may write one again/],
  [{ s: 'journal | pure | spring | table' }, {}, /^spring: It is a Spring app/],
  [{ s: 'journal | pure | table' }, { s: { 'app.pure.producer.marks': 'false' } }, /^pure: .*not mark/],
  [
    { s: 'journal | table' },
    { s: { 'app.journal.producer.partitionKeyExpression': 'T(Math).random()' } },
    /^journal: Its partition key/,
  ],
  [{ s: ':in > table' }, {}, /^:in: It is a named destination/],
  [{ s: 'socket | screen', tap: ':s.socket > table' }, {}, /^s\.socket: .*read a message before/],
  [{ s: 'journal | screen', tap: ':s.journal --group=s > table' }, {}, /^:s\.journal: .*same group/],
  // The script was planned before the tap, and so does not commit.
  [
    { s: 'journal | script | screen', tap: ':s.script > table' },
    { s: { ...BY_PAYLOAD, 'deployer.screen.count': '2' } },
    /^s\.script: Its outputs may differ/,
  ],
])('%j with %j is limited by %s', async (definitions, properties, limit) => {
  expect(await limitsOf(definitions, properties)).toContainEqual(expect.stringMatching(limit));
});

test('a running stage may limit it too, and one that has not started is not taken on trust', async () => {
  const streams = { s: 'journal | table' };
  expect(await limitsOf(streams, {}, { table: { atLeastOnce: 'No table.' } })).toEqual(['table: No table.']);
  expect(await limitsOf(streams, {}, { journal: { phase: 'starting' } })).toEqual([
    'journal: Not all of its instances have reported yet.',
  ]);
});

test.each([1, 2])('a second input is followed to its source too, at %i instances', async (count) => {
  const limitsWith = (source: string) =>
    limitsOf(
      { other: `${source} | table`, s: `journal | pairs --with=other.${source} | table` },
      { s: { 'deployer.pairs.count': `${count}` } },
    );
  expect(await limitsWith('journal')).toEqual([]);
  expect(await limitsWith('socket')).toEqual([expect.stringMatching(/^other\.socket: /)]);
});
