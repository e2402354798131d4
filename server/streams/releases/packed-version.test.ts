import { expect, test } from 'vitest';
import { Neighbours } from '../../../plan/streams/neighbours.ts';
import { readsPackedVersion2 } from './packed-version.ts';
import { reissue } from './planning.ts';

const group = (name) => ({ destination: 'orders.http', name });

/** The release that follows `current`, of one sink. */
function release(stream, { uri = 'builtin:sink/log', options = {}, current } = {}) {
  const spec = { stream, label: 'log', app: { uri }, options, deployer: {}, input: { group: group(stream) } };
  const record = { name: stream, intent: { current, lastVersion: 1 } };
  return reissue({ stages: [{ spec }] }, record, new Neighbours());
}

/** As version 0.1.0 stored it. */
const old = (stream) => ({
  stages: release(stream).stages.map(({ spec, hash }) => ({ spec, hash, since: 1 })),
});

function isAllowed(intent, tap = release('tap')) {
  const neighbours = new Neighbours([{ name: 'tap', groups: [group('tap')] }]);
  const records = new Map([['tap', { intent: { current: tap } }]]);
  return readsPackedVersion2('orders.http', { name: 'orders', intent }, { neighbours, records });
}

test('a link carries version 2 only once no stage of version 0.1.0 can be reading it', () => {
  const current = old('orders');
  const replaced = release('orders', { current, options: { level: 'warn' } });
  expect(isAllowed({ current })).toBe(false);
  expect(isAllowed({ current: release('orders', { current }) })).toBe(false);
  expect(isAllowed({ previous: current, current: replaced })).toBe(false);
  expect(isAllowed({ current: replaced }, old('tap'))).toBe(false);
  expect(isAllowed({ current: replaced })).toBe(true);
  expect(isAllowed({ current: release('orders', { current: release('orders') }) })).toBe(true);
});

test('an app from an image is not taken to read version 2, even before it takes over', () => {
  const next = release('orders', { uri: 'docker:acme/archive:1.0' });
  expect(isAllowed({ current: release('orders'), next })).toBe(false);
});
