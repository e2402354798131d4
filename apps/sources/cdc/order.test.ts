import { expect, test } from 'vitest';
import { offlineCatalog } from '../../../cli/pipelines/check.ts';
import { planStream } from '../../../plan/streams/plan.ts';

test('the instances of a later stage share the events only from a keyed link on', () => {
  const definition = 'cdc --url=postgres://localhost/shop | bridge | log';
  const singleReaders = (more: object) => {
    const properties = { 'deployer.bridge.count': '2', 'deployer.log.count': '2', ...more };
    const { stages } = planStream({
      name: 's',
      definition,
      catalog: offlineCatalog(),
      properties,
      serverProperties: {},
    });
    return stages.filter(({ input }) => input?.singleReader).map(({ label }) => label);
  };
  expect(singleReaders({})).toEqual(['bridge', 'log']);
  expect(singleReaders({ 'app.bridge.producer.partitionKeyExpression': 'payload.source.table' })).toEqual([
    'bridge',
  ]);
});

test('a later stage has no concurrency, which would let a truncation overtake rows', () => {
  const definition = 'cdc --url=postgres://localhost/shop | log';
  const properties = { 'app.log.consumer.concurrency': '4' };
  const { stages, warnings } = planStream({
    name: 's',
    definition,
    catalog: offlineCatalog(),
    properties,
    serverProperties: {},
  });
  expect([stages[1].input.concurrency, warnings]).toEqual([
    1,
    [expect.stringContaining('without concurrency')],
  ]);
});
