// The decisions that are made in this process. test/spark runs the queries on a cluster.
import { expect, test } from 'vitest';
import { loadCsv } from './csv.ts';
import { readFiles } from './read-files.ts';
import { exactCast, withQuotedFields } from './sql.ts';

/** Stands in for Spark, with one file that has no quotes and whose columns it finds to be text. */
function sparkWith(text: string, stray: string | null = null) {
  let options;
  const lines = () => text.split('\n').map((line) => line.split(options.sep));
  return {
    load: async (_format, given) => ((options = given), 'file'),
    columnsOf: async () =>
      lines()[0].map((name, at) => ({ name: options.header === 'true' ? name : `_c${at}`, type: 'string' })),
    rows: async (query) =>
      query.endsWith('limit 100')
        ? lines().slice(1)
        : [lines()[0].flatMap(() => ['string', '1', '0', 'false', stray])],
  } as never;
}
const read = (text: string, stray?: string) =>
  readFiles(sparkWith(text, stray), { type: 'csv', settings: { filePath: 'a.csv' } } as never, 'a.csv');

test.each([
  ['a,b\n,kg\nx,2.5', undefined, 'looks like units: kg'],
  ['a;b\n1,5;2,5', '1,5', 'cannot type "1,5"'],
  ['day\n31/01/2025', '31/01/2025', 'cannot type "31/01/2025"'],
  ['n\n1\n2\n3', 'n/a', 'cannot type "n/a"'],
  ['net, EUR;count\n1,5;2', undefined, 'Both "," and ";"'],
])('%j is refused with its cause', async (text, stray, cause) => {
  await expect(read(text, stray)).rejects.toThrow(cause);
});

test.each(['zip\n120\n007', 'code\n01\n01', 'name\nAda\n7', "id\n'=1+1", 'id'])(
  '%j is text',
  async (text) => {
    expect(await read(text)).not.toContain('try_cast');
  },
);

test('the delimiter is found without a header', async () => {
  const { columns } = await loadCsv(sparkWith('x;1'), 'a.csv', { header: 'false' });
  expect(columns.map(({ name }) => name)).toEqual(['_c0', '_c1']);
});

test("a nested field's name stays a name", () => {
  expect(
    withQuotedFields('struct<a `b:decimal(5,2),c (kg):map<string,struct<d:interval day to second>>>'),
  ).toBe('struct<`a ``b`:decimal(5,2),`c (kg)`:map<string,struct<`d`:interval day to second>>>');
  for (const name of ['dc:title', 'a:int> as b, null::struct<c', 'a b,c']) {
    const type = `struct<${name}:string>`;
    expect(() => withQuotedFields(type)).toThrow('nested field');
    expect(() => exactCast({ name: 'n', type }, 'int')).toThrow('nested field');
  }
});
