import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitStreams } from '../../dsl/stream/split.ts';
import { streamGraph } from '../graph/stream-graph.ts';
import { StreamDrawing } from './stream-drawing.ts';
import { printStreams, readStreams } from './stream-text.ts';

function draw(text, gesture, existing = []) {
  const drawing = new StreamDrawing(readStreams(text, new Set(existing)), new Set(existing));
  gesture(drawing);
  return printStreams(drawing.streams);
}

test.each([
  ['a = http | log\n\nb = time | log\n', 2],
  ['a = http\n  --port=1\n  | log\r\n:a.http >\n log', 2],
  ["http | header-enricher --headers='a=1\nb=2' |\nlog", 1],
  [' \n', 0],
])('%j holds %i streams', (text, count) => {
  expect(splitStreams(text)).toHaveLength(count);
});

test('an error points into the whole text', () => {
  expect(() => readStreams('a = http | log\na = time | log', new Set())).toThrow(
    expect.objectContaining({ span: { start: 15, end: 16 } }),
  );
});

test('a first link joins, and a second is a tap', () => {
  const text = draw('s = http', (drawing) => {
    drawing.link('s.http', drawing.add('log'));
    drawing.link('s.http', drawing.add('log'));
  });
  expect(text).toBe('s = http | log\ns-tap = :s.http > log');
});

test('taps follow a stage that is joined, relabelled or cut off', () => {
  const text = 'a = http | filter\nb = filter | log\nt = :b.filter > log';
  expect(draw(text, (drawing) => drawing.link('a.filter', 'b.filter'))).toBe(
    'a = http | filter | filter-2: filter | log\nt = :a.filter-2 > log',
  );
  expect(
    draw('a = http | filter > :q\nt = :a.filter > log', (drawing) => drawing.unlink('a.http', 'a.filter')),
  ).toBe('a = http\nstream = filter > :q\nt = :stream.filter > log');
});

test('a stream on the server keeps its name when it gets a new source', () => {
  const text = draw('shop = log', (drawing) => drawing.link(drawing.add('time'), 'shop.log'), ['shop']);
  expect(text).toBe('shop = time | log');
});

test('a second input is a link of its own, which follows a new label and can be removed', () => {
  const text = 'a = http | log\nj = :a.http > join --with=a.http | log';
  const { links } = streamGraph(readStreams(text, new Set()));
  expect(new Set(links.filter(({ to }) => to === 'j.join').map(({ id }) => id)).size).toBe(2);
  expect(draw(text, (drawing) => drawing.relabel(drawing.find('a.http').app, 'in'))).toContain('--with=a.in');
  expect(draw(text, (drawing) => drawing.unlinkSecondInput('j.join'))).toContain(':a.http > join | log');
  expect(draw(text, (drawing) => drawing.remove('a.http'))).toContain('j = join | log');
});

test('a link cannot close a circle', () => {
  const drawing = new StreamDrawing(
    readStreams('a = filter | log\nt = :a.filter > filter', new Set()),
    new Set(),
  );
  expect(drawing.canLink('t.filter', 'a.filter')).toBe(false);
});

test('no gesture makes text that does not parse, or touches a secret', () => {
  const secrets = "jdbc --password=****** --url=${secret:db} --query='a | b'";
  const gestures = fc.array(fc.tuple(fc.nat(3), fc.nat(), fc.nat()), { maxLength: 25 });
  fc.assert(
    fc.property(gestures, (steps) => {
      let text = `a = ${secrets} | log > :q`;
      for (const [kind, x, y] of steps) {
        text = draw(text, (drawing) => {
          const { nodes, links } = streamGraph(drawing.streams);
          const [from, to, link] = [
            nodes[x % nodes.length].id,
            nodes[y % nodes.length].id,
            links[x % links.length],
          ];
          if (kind === 0) drawing.add('filter');
          if (kind === 1 && drawing.canLink(from, to)) drawing.link(from, to);
          if (kind === 2 && link) drawing.unlink(link.from, link.to);
          if (kind === 3 && !from.endsWith('jdbc')) drawing.remove(from);
        });
      }
      expect(printStreams(readStreams(text, new Set()))).toContain(secrets);
    }),
    { seed: 1, numRuns: 200 },
  );
});
