import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createLoad, IRREGULAR, totalsOf, verify } from '../../bench/harness/load.ts';
import { row } from '../../bench/harness/rows.ts';
import { writePage } from '../../bench/report/page.ts';
import { run, temporaryDirectory } from '../services/rigs/process.ts';

const place = { scenario: 'a | b', broker: 'kafka' };

test('the embedded rows run, and are printed as JSON', { timeout: 180_000 }, async () => {
  const flags = '--broker embedded --wire packed --size 200 --runs 1 --seconds 0.1 --warm-up 0.1 --json';
  const output = await run(process.execPath, [
    '--import',
    'tsx',
    'bench/main.ts',
    'loop',
    'http',
    ...flags.split(' '),
  ]);
  const rows = output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const speeds = rows.filter(({ metric }) => metric.startsWith('messages/s'));
  expect(speeds.map(({ scenario }) => scenario)).toEqual([
    'HTTP ingest, 200 B',
    'load-generator | transform | throughput, 200 B, packed',
  ]);
  for (const { millrace } of speeds) expect(millrace).toBeGreaterThan(0);
  expect(Object.keys(speeds[1]).join()).toBe('scenario,broker,metric,millrace,peer,ratio,target,met,version');
  expect(speeds[1].peer).toBeGreaterThan(0);
});

test('a lost, repeated or changed message, key or header fails the check', () => {
  const { messages, ...load } = createLoad(temporaryDirectory('bench'), IRREGULAR);
  const sent = [...messages, ...messages.slice(0, 7)];
  const [first, second] = sent;
  const check = (received) => () => verify('It', totalsOf(received), load.expected(sent.length));
  expect(check(sent.toReversed())).not.toThrow();
  for (const received of [
    sent.slice(1),
    sent.with(0, second),
    sent.with(0, { ...first, payload: `${first.payload} ` }),
    sent.with(0, { ...first, key: undefined }),
    sent.with(0, { ...first, headers: {} }),
    sent.with(0, { ...first, headers: second.headers }).with(1, { ...second, headers: first.headers }),
  ])
    expect(check(received)).toThrow('It delivered');
});

test.each([
  [20, 10, '>= 2x', true],
  [19.999, 10, '>= 2x', false],
  [2, 10, '<= 0.2x', true],
  [3, 10, '<= 0.2x', false],
  [0, null, '< 2', true],
  [3, null, '< 2', false],
  [20, null, '>= 2x', null],
])('%d beside %s with the target %s is met: %s', (millrace, peer, target, met) => {
  expect(row(place, 'metric', millrace, peer, target).met).toBe(met);
});

test('the latest results replace those on the page, missed targets included, and the other rows stay', () => {
  const directory = temporaryDirectory('bench');
  const [results, page] = [join(directory, 'rows.jsonl'), join(directory, 'page.md')];
  const write = (version, rows) => {
    writeFileSync(results, rows.map((each) => JSON.stringify({ ...each, version })).join('\n'));
    writePage(results, page);
    return readFileSync(join(directory, 'page.csv'), 'utf8').trim().split('\n').slice(1);
  };
  writeFileSync(page, 'Before\n<!-- results -->\nold\n<!-- /results -->\nAfter');
  const speed = 'a | b,kafka,messages/s,15,10,1.5,>= 2x,NO,1.0.0,3,1,4,2';
  expect(
    write('1.0.0', [
      row(place, 'messages/s', 77, 10, '>= 2x'),
      row(place, 'messages/s', 15, 10, '>= 2x'),
      row(place, 'CPU s per million', 3, 4),
      row(place, "broker's CPU s per million", 1, 2),
      row(place, 'MB, at most', 9, null, '< 5'),
    ]),
  ).toEqual([speed, 'a | b,kafka,"MB, at most",9,,,< 5,NO,1.0.0,,,,']);
  expect(write('2.0.0', [row(place, 'ms', 7), row(place, 'MB, at most', 4, null, '< 5')])).toEqual([
    speed,
    'a | b,kafka,"MB, at most",4,,,< 5,yes,2.0.0,,,,',
    'a | b,kafka,ms,7,,,,,2.0.0,,,,',
  ]);
  expect(readFileSync(page, 'utf8')).toMatch(
    /^Before\n<!-- results -->\n\nMeasured .* 1 of 2 targets are met[^]*<!-- \/results -->\nAfter$/,
  );
  expect(readFileSync(join(directory, 'page.svg'), 'utf8')).toContain('a | b (kafka): messages/s');

  const filter = (payloads, broker = 'kafka') =>
    row({ scenario: `filter, ${payloads}`, broker }, 'messages/s', 3, 1, '>= 2x');
  write('2.0.0', [filter('100 B'), filter('1 KB, plain'), filter('100 KB'), filter('1 KB', 'rabbit')]);
  expect(write('3.0.0', [filter(IRREGULAR)]).flatMap((line) => /^"filter.*",\w+/.exec(line) ?? [])).toEqual([
    '"filter, 100 KB",kafka',
    '"filter, 1 KB",rabbit',
    '"filter, irregular events",kafka',
  ]);
  expect(readFileSync(page, 'utf8').match(/^\| filter.*/gm)).toEqual([
    '| filter, irregular events | kafka | messages/s | 3 | 1 | 3 | >= 2x | yes |',
  ]);
});
