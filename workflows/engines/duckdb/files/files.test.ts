import { readdirSync } from 'node:fs';
import excel from 'exceljs';
import { expect, test } from 'vitest';
import { step, workspace } from '../../../../test/support/workflows.ts';

const TYPED = 'select zip, total + 1, day + 1 from source';
const EXPECTED = ['01234,1235.50,2025-03-14', '99999,3.25,2025-03-02'];
const csv = (text: string | Buffer, settings = '', sql = TYPED) =>
  workspace({ 'a.csv': text }).rows(`source=csv filePath=a.csv${settings}`, sql);

test.each([
  ['clean', 'zip,total,day\n01234,1234.50,2025-03-13\n99999,2.25,2025-03-01\n'],
  [
    'German',
    '\ufeffUmsatz März\r\n\r\nZIP ; Total;Day;\r\n01234;1.234,50;13.03.2025;\r\n;;;\r\n99999; 2,25;1.3.2025;',
  ],
  ['spaced', 'zip, total, day\n01234, 1234.50, 2025-03-13\n  \n99999, 2.25, 2025-03-01\n'],
  ['mixed', 'zip,total,day\r\n01234,1234.50,2025-03-13\n99999,2.25,2025-03-01\r\n'],
  ['American', 'zip,total,day\n01234,"1,234.50",3/13/2025\n\n99999,2.25,3/1/2025\n'],
  [
    'UTF-16',
    Buffer.from('\ufeffzip\ttotal\tday\n01234\t1234.5\t13/03/2025\n99999\t2.25\t01/03/2025\n', 'utf16le'),
  ],
])('a %s CSV file gives the same values', async (_name, text) => {
  expect(await csv(text)).toEqual(EXPECTED);
});

test('what could be read in two ways is refused until a setting decides', async () => {
  const text = 'zip;total;day\n01234;1.234;01/02/2025\n';
  await expect(csv(text)).rejects.toThrow(/total holds "1.234".*decimalSeparator/);
  await expect(csv(text, ' decimalSeparator=,')).rejects.toThrow(/day holds "01\/02\/2025".*dateFormat/);
  expect(await csv(text, ' decimalSeparator=, dateFormat=dd/MM/yyyy')).toEqual(['01234,1235,2025-02-02']);
  await expect(csv('n\n1.239\n', ' schema=n decimal(9,2)', '')).rejects.toThrow(
    'n holds "1.239", which is no DECIMAL(9,2)',
  );
  await expect(csv('id,n\n1,5\n2,6\nnone,11\n', '', '')).rejects.toThrow(
    'id holds "none" among plain numbers',
  );
  await expect(csv('n\n1.50\n(2.50)\n', '', '')).rejects.toThrow('n holds "(2.50)"');
  await expect(csv(Buffer.from('a\né\n', 'latin1'), '', '')).rejects.toThrow('encoding=windows-1252');
  await expect(csv('a,b\n1,2\n3\n', '', '')).rejects.toThrow(/Line: 3/);
});

test.each([
  ['dots', '01.02.2026', ''],
  ['dashes and a time', '01-02-2026 10:00', ''],
  ['a declared type', '01.02.2026', ' schema=v date'],
  ['first rows that read the same both ways', `${'01.01.2026\n'.repeat(3000)}01.02.2026`, ''],
])(
  'a column of dates with %s is refused if day and month could be swapped',
  async (_name, values, settings) => {
    await expect(csv(`id,v\n${values.replace(/^/gm, '1,')}`, settings, '')).rejects.toThrow(
      /v holds "01.02.2026.*Set dateFormat.*dd.MM.yyyy or MM.dd.yyyy, or its locale/,
    );
  },
);

test.each([
  ['12.5\n$12.10\n4', 'currency'],
  ['$12.50\n$12.10', 'currency'],
  ['12.5\n"12,10"\n4.25', '"12,10" among'],
  ['12.5\n12 kg\n4', '"12 kg" among'],
  ['12.5\n12.1O\n4', '"12.1O" among'],
  ['2025-03-13\n14.03.2025', '"14.03.2025" among'],
  ['2025-03-13\n2025-02-30', '"2025-02-30" among'],
])('the column %j does not turn into text in silence', async (values, cause) => {
  await expect(csv(`id,v\n${values.replace(/^/gm, '1,')}`, '', '')).rejects.toThrow(cause);
});

test.each(
  [
    ['12\n12a\n14', '', 'VARCHAR,12'],
    ['1.2\n1.2.3\n1.4', '', 'VARCHAR,1.2'],
    ['2025-03-13 10:00:00.123456789', '', 'VARCHAR,2025-03-13 10:00:00.123456789'],
    ['$12.10\n"-$1,200.50"', ' currency=$', 'DECIMAL,-1200.50'],
    ['(17.80)\n1.5\n2-', ' schema=v decimal(9,2)', 'DECIMAL,-17.80'],
    ['1.234', ' locale=de-DE', 'BIGINT,1234'],
    ['01/02/2026', ' locale=en-GB', 'DATE,2026-02-01'],
    ['01.02.2026', ' locale=de-DE', 'DATE,2026-02-01'],
    ['01.02.2026', ' dateFormat=MM.dd.yyyy', 'DATE,2026-01-02'],
    ['02.02.2026\n03.03.2026', '', 'DATE,2026-02-02'],
    [`${'01.02.2026\n'.repeat(3000)}13.02.2026`, '', 'DATE,2026-02-01'],
    [`${'01/02/2026\n'.repeat(3000)}01/13/2026`, '', 'DATE,2026-01-02'],
    ['3/13/2025 2:05 PM', '', 'TIMESTAMP,2025-03-13 14:05:00'],
    ['1.5e-7\n2', '', 'DOUBLE,1.5e-07'],
    [`${'1.5e+10\n'.repeat(3000)}0.123456789012345671`, '', 'DECIMAL,0.123456789012345671'],
  ].map(([values, ...rest]) => [values.slice(-30), values, ...rest]),
)('the column %j has its type and value', async (_end, values, settings, expected) => {
  const sql = "select split_part(typeof(min(v)), '(', 1), min(v) from source";
  expect(await csv(`id,v\n${values.replace(/^/gm, '1,')}`, settings, sql)).toEqual([expected]);
});

test('a declared decimal is not guessed when its first rows have no mark', async () => {
  const text = `id;n\n${'1;1\n'.repeat(3000)}1;1.234\n`;
  await expect(csv(text, ' schema=n decimal(9,3)', '')).rejects.toThrow('decimalSeparator');
});

test.each([3, 30_000])('totals, units and a repeated header are no data among %i rows', async (count) => {
  const rows = 'flour,2\n'.repeat(count);
  const sum = 'select sum(weight) from source where weight > 0';
  for (const text of [`name,weight\n${rows}TOTAL:,${count * 2}\n`, `name,weight\n\n,kg\n${rows}`]) {
    await expect(csv(text, '', sum)).rejects.toThrow('summaryRows=skip');
    expect(await csv(text, ' summaryRows=skip', sum)).toEqual([String(count * 2)]);
  }
  expect(await csv(`name,weight\n${rows}Total,1`, ' summaryRows=keep', sum)).toEqual([String(count * 2 + 1)]);
  expect(
    await csv(`name,city\n${'Ada,Oslo\n'.repeat(count)}`.repeat(2), '', 'select count(*) from source'),
  ).toEqual([String(count * 2)]);
});

test('a row of data is not taken for the header', async () => {
  await expect(csv('1,Ada\n2,Bo\n', '', '')).rejects.toThrow('header=false');
  expect(await csv('name,2024,2025\nAda,1,2\n', '', '')).toEqual(['Ada,1,2']);
  expect(await csv('name;price, EUR\napple;1,5\npear;2,5\n', '', '')).toEqual(['apple,1.5', 'pear,2.5']);
});

test('long numbers inside JSON objects stay numbers, with every digit', async () => {
  const lines =
    '{"a":{"x":0.12345678901234567890123,"y":[19.90]},"b":1.2345678901234567891,"c":"\\""}\n{"a":null,"b":null,"c":""}\n';
  const { run, read } = workspace({ 'a.json': lines });
  await run(step(1, 'source=json filePath=a.json target=json filePath=b.json writeMode=overwrite'));
  expect(read('b.json')).toBe(lines);
});

test('decimals of different scales are not rounded in Parquet files that are joined', async () => {
  const { run, rows } = workspace();
  const write = (file: string, value: string) =>
    run(step(1, `target=parquet filePath=${file} writeMode=append`, `select ${value} as n`));
  for (const file of ['all', 'part1']) await write(file, '19.9::decimal(38,1)');
  for (const file of ['all', 'part2']) await write(file, '19.99::decimal(38,2)');
  for (const file of ['all', 'part*'])
    expect(await rows(`source=parquet filePath=${file}`)).toEqual(['19.90', '19.99']);
  await write('doubles', '1.5::double');
  await write('doubles', '19.99');
  await expect(write('doubles', '9007199254740993')).rejects.toThrow('would be rounded');
});

test.each([
  ['1.5', '1.5'],
  ['007', '007'],
  ['99999999999999999999', '99999999999999999999'],
])('%s after thousands of small integers is not misread', async (late, expected) => {
  expect((await csv(`n\n${'1\n'.repeat(5000)}${late}\n`, '', '')).at(-1)).toBe(expected);
});

test.each([
  ['1,1.5,2025-03-01,,"a ""b"" c"', '1,1.5,2025-03-01,,"a ""b"" c"'],
  ['007,1.5,2025-03-01,,a', '007,1.5,2025-03-01,,a'],
  ['1,1.25,2025-03-01,,a', '1,1.25,2025-03-01,,a'],
  ['1,1.5,2025-03-01 10:00,,a', '1,1.5,2025-03-01 10:00:00,,a'],
  ['2,1.5,2025-03-01,1.0,a\n,,,,', '2,1.5,2025-03-01,1.0,a'],
  ['2,1.5,2025-03-01,,a\n,,,,', '2,1.5,2025-03-01,,a'],
])('%j after many plain rows is not misread', async (late, expected) => {
  const early = `1,1.5,2025-03-01,,${'x'.repeat(100)}\n`.repeat(1500);
  const found = await csv(`n,price,day,rare,words\n${early}${late}`, '', '');
  expect([found.length, found.at(-1)]).toEqual([1501, expected]);
});

test.each([
  ['1', '1.5', '1.5'],
  ['1.5', '1.25', '1.25'],
  ['1.5', '0.10000000000000000001', '0.10000000000000000001'],
  ['1.5', '123456789012345.67', '123456789012345.67'],
  ['1', '1,"late":true', '1,true'],
  ['"2025-03-01"', '"2025-03-01 10:00:00"', '2025-03-01 10:00:00'],
])('after many JSON lines with %s, one with %s is not misread', async (early, late, expected) => {
  const line = (value: string) => `{"pad":"${'x'.repeat(100)}","n":${value}}\n`;
  const { rows } = workspace({ 'a.json': line(early).repeat(1500) + line(late) });
  const found = await rows('source=json filePath=a.json', 'select * exclude (pad) from source');
  expect([found.length, found.at(-1)]).toEqual([1501, expected]);
});

test("the settings for JSON's strings leave its numbers alone, and no key's values vanish", async () => {
  const json = (text: string, settings = '') =>
    workspace({ 'a.json': text }).rows(`source=json filePath=a.json${settings}`);
  const text = '{"n":1.234,"s":"1,5","day":"01/02/2025"}';
  expect(await json(text, ' decimalSeparator=, dateFormat=dd/MM/yyyy schema=n decimal(9,3)')).toEqual([
    '1.234,1.5,2025-02-01',
  ]);
  await expect(json('{"id":1}\n{"ID":2}')).rejects.toThrow('differs from another only in letter case');
});

test.each(['csv', 'json', 'parquet', 'excel'])('values survive a %s file', async (type) => {
  const { run, read } = workspace();
  const rows = `from (values (9007199254740993, 12345678901234567890.123456789, 2.5, '007', date '2024-02-29', timestamptz '2024-01-01 10:00:00.5+02', '=1+1 "é"' || chr(10) || '_x0041_'),
    (1, null, null, null, null, null, null)) t(big, exact, small, code, day, moment, words)`;
  await run(
    step(
      1,
      `target=${type} filePath=out/a${type === 'csv' ? ' escapeFormulas=false' : ''} writeMode=overwrite`,
      rows,
    ),
    step(
      2,
      `source=${type} filePath=out/a target=csv filePath=diff.csv header=false writeMode=overwrite`,
      `select count(*), (select count(*) from (from source except all ${rows})) from source`,
    ),
  );
  expect(read('diff.csv')).toBe('2,0\n');
});

test.each(['csv', 'json', 'parquet'])(
  'a %s file is appended to by name, whole or not at all',
  async (type) => {
    const { run, rows, path } = workspace();
    const append = (sql: string, name = 1) =>
      step(name, `target=${type} filePath=out/a writeMode=append`, sql);
    await run(append("select 1 as a, 'x' as b"), append("select 'y' as b, 2 as a", 2));
    await expect(
      run(append("select range::int as a, if(range < 9999, 'z', error('late')) as b from range(10000)")),
    ).rejects.toThrow('late');
    expect(await rows(`source=${type} filePath=out/*`)).toEqual(['1,x', '2,y']);
    expect(readdirSync(path('out'))).toEqual(['a']);
  },
);

test('a query that fails while its file is written never hangs', async () => {
  const { run } = workspace();
  const failing = step(
    1,
    'target=csv filePath=a writeMode=overwrite',
    "select if(range < 9999, 'z', error('late')) as b, range from range(10000)",
  );
  // With DuckDB's background writes, about one attempt in ten hung.
  for (let attempt = 0; attempt < 30; attempt++) await expect(run(failing)).rejects.toThrow('late');
});

test('a CSV target defuses formulas in values and names, unless it is told not to', async () => {
  const { run, read } = workspace();
  const sql = `select '=1+1' as "@a", '-5' as b, -5 as c, '+x'::enum('+x') as d, '=y'::blob as e, null::text as f`;
  const write = (name: number, settings: string) =>
    step(name, `target=csv ${settings} writeMode=append`, sql);
  await run(write(1, 'filePath=a'), write(2, 'filePath=a'), write(3, 'filePath=b escapeFormulas=false'));
  expect(read('a')).toBe(`'@a,b,c,d,e,f\n${"'=1+1,-5,-5,'+x,'=y,\n".repeat(2)}`);
  expect(read('b')).toBe('@a,b,c,d,e,f\n=1+1,-5,-5,+x,=y,\n');
});

test('an odd row among many empty columns is found without delay', async () => {
  const names = Array.from({ length: 60 }, (_, at) => `c${at}`);
  const nulls = Object.fromEntries(names.map((name) => [name, null]));
  const values = [...Array.from({ length: 2500 }, () => 1), 1.5];
  const { rows } = workspace({
    'a.csv': [[...names, 'n'].join(), ...values.map((n) => ','.repeat(60) + n)].join('\n'),
    'a.json': values.map((n) => JSON.stringify({ ...nulls, n })).join('\n'),
  });
  for (const type of ['csv', 'json'])
    expect(await rows(`source=${type} filePath=a.${type}`, 'select max(n) from source')).toEqual(['1.5']);
});

test('a long value in the first rows is read whole', async () => {
  expect(
    await csv(`a,b\n1,"${'x\n'.repeat(400_000)}"\n2,y\n`, '', 'select a, length(b) from source'),
  ).toEqual(['1,800000', '2,1']);
});

test('no rows and no columns do not pass for an overwrite', async () => {
  const { rows } = workspace({ 'a.json': '' });
  await expect(rows('source=json filePath=a.json')).rejects.toThrow('skipFollowStepWhenEmpty');
  expect(await rows('source=json filePath=a.json schema=n int', 'select count(n) from source')).toEqual([
    '0',
  ]);
});

test('a sheet is read as it is shown, and a broken cell is named', async () => {
  const { rows, path } = workspace();
  const workbook = new excel.Workbook();
  workbook.properties.date1904 = true;
  const sheet = workbook.addWorksheet('Sales');
  sheet.addRows([
    ['Sales'],
    [],
    ['zip', 'total', 'day'],
    [1234, 1234.5, new Date('2025-03-13')],
    [99_999, { formula: '2+0.25', result: 2.2500000000000004 }, '2025-03-01'],
  ]);
  sheet.getColumn(1).numFmt = '00000';
  await workbook.xlsx.writeFile(path('a.xlsx'));
  expect(await rows('source=excel filePath=a.xlsx', TYPED)).toEqual(EXPECTED);
  sheet.getCell('B5').value = { error: '#DIV/0!' };
  await workbook.xlsx.writeFile(path('a.xlsx'));
  await expect(rows('source=excel filePath=a.xlsx')).rejects.toThrow(
    'sheet Sales, row 5, column B: The cell shows the error #DIV/0!',
  );
});

test("a sheet's numbers are dates where they are declared so, and keep their value in any locale", async () => {
  const { rows, path } = workspace();
  const workbook = new excel.Workbook();
  workbook.addWorksheet('Sales').addRows([
    ['day', 'total', 'typed'],
    [45_729, 1.234, '1.234'],
  ]);
  await workbook.xlsx.writeFile(path('a.xlsx'));
  await expect(rows('source=excel filePath=a.xlsx')).rejects.toThrow(/typed holds "1.234".*decimalSeparator/);
  expect(await rows('source=excel filePath=a.xlsx schema=Day date locale=de')).toEqual([
    '2025-03-13,1.234,1234',
  ]);
});

test('a value from data cannot lead a file out of its directory', async () => {
  const steps = [
    step(1, 'target=variables', "select '../x' as name"),
    step(2, 'target=csv filePath=out/${name}.csv writeMode=overwrite', 'select 1'),
  ];
  await expect(workspace().run(...steps)).rejects.toThrow('${name} does not fit in a path');
});

test('DuckDB downloads no extension', async () => {
  const { run } = workspace();
  await expect(run(step(1, 'target=temp writeMode=execute', 'install httpfs'))).rejects.toThrow(
    /local extension.*millrace-workflow-/s,
  );
  await expect(run(step(1, 'target=console', "from sqlite_scan('a', 'b')"))).rejects.toThrow(
    'sqlite_scanner extension',
  );
});
