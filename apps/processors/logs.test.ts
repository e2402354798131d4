import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compress } from '../../formats/compression/index.ts';
import { runApp } from '../../runtime/testing.ts';
import { Message } from '../../sdk/index.ts';
import { texts } from '../../test/support/apps.ts';
import parse from './parse.ts';

const file = (content: string | Buffer) =>
  new Message(Buffer.from(content), { contentType: 'application/octet-stream' });

async function parsed(options, ...inputs) {
  const { outputs, deadLetters } = await runApp(parse, options, inputs);
  return {
    rows: outputs.map((row) => row.json()),
    json: texts(outputs),
    failed: texts(deadLetters.map(({ message }) => message)),
    errors: deadLetters.map(({ error }) => error).join('\n'),
  };
}

const RUNS = { seed: 1, numRuns: 1 };
const anyText = fc.string({ unit: 'grapheme' });

describe('logfmt', () => {
  test('keeps every value, converts those that --types names, and fails a bad line alone', async () => {
    const log =
      'at=info path=/a?b=c id=007 n=9007199254740993 msg="say \\"hi\\"\\n" dry empty= tag=a tag=b\r\nmsg="open\nplain words\nN=x\n';
    const { json, failed } = await parsed({ format: 'logfmt', types: ['n:integer'] }, file(log));
    expect(json).toEqual([
      '{"at":"info","path":"/a?b=c","id":"007","n":9007199254740993,"msg":"say \\"hi\\"\\n","dry":true,"empty":"","tag":["a","b"]}',
    ]);
    expect(failed).toEqual(['msg="open', 'plain words', 'N=x']);
  });

  test('reads back any quoted values', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(
          fc.dictionary(
            fc.stringMatching(/^[a-z_.]{1,8}$/),
            fc.oneof(anyText, fc.string({ unit: 'binary-ascii' })),
            { minKeys: 1, noNullPrototype: true },
          ),
          { minLength: 200, maxLength: 200 },
        ),
        async (rows) => {
          const lines = rows.map((row) =>
            Object.entries(row)
              .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
              .join(' '),
          );
          expect((await parsed({ format: 'logfmt' }, ...lines)).rows).toEqual(rows);
        },
      ),
      RUNS,
    ));
});

describe('access logs', () => {
  const START = '::1 - ada lovelace [02/Mar/2026:13:55:36 -0700]';

  test('reads the common and the combined format, and a request that is none', async () => {
    const { rows, failed } = await parsed(
      { format: 'access-log' },
      `${START} "GET /a b?c=\\"d\\" HTTP/1.1" 200 2326`,
      `${START} "\\x16\\x03\\xfc" 400 - "-" "K\\xc3\\xb6ln/1.0" "10.0.0.9"`,
      'Starting the server',
    );
    const common = { client: '::1', ident: null, user: 'ada lovelace', time: '2026-03-02T13:55:36-07:00' };
    expect(rows).toEqual([
      { ...common, method: 'GET', path: '/a b?c="d"', protocol: 'HTTP/1.1', status: 200, bytes: 2326 },
      {
        ...common,
        method: null,
        path: null,
        protocol: null,
        request: '\\x16\\x03\\xfc',
        status: 400,
        bytes: null,
        referer: null,
        userAgent: 'Köln/1.0',
        extra: '"10.0.0.9"',
      },
    ]);
    expect(failed).toEqual(['Starting the server']);
  });

  test('reads back any user agent, as nginx escapes it', async () => {
    const agents = fc.sample(
      anyText.filter((text) => text !== '-'),
      { seed: 1, numRuns: 200 },
    );
    const escaped = (text) =>
      Buffer.from(text)
        .toString('latin1')
        .replace(/[^ -~]|["\\]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`);
    const lines = agents.map((agent) => `${START} "GET / HTTP/2.0" 200 1 "-" "${escaped(agent)}"`);
    expect((await parsed({ format: 'access-log' }, ...lines)).rows.map(({ userAgent }) => userAgent)).toEqual(
      agents,
    );
  });
});

describe('a regular expression', () => {
  const options = {
    format: 'regex',
    pattern: String.raw`^(?P<level>[A-Z]+)(?: #(?<code>\d+))? (?<text>.*)`,
    types: ['code:integer'],
  };

  test('gives its groups, and takes joined lines as one record', async () => {
    const joined = new Message('ERROR #7 broke\n\tat a.b', { file_joinedLines: 2 });
    const { rows, failed } = await parsed(options, file('INFO up\nnothing\n'), joined);
    expect(rows).toEqual([
      { level: 'INFO', code: null, text: 'up' },
      { level: 'ERROR', code: 7, text: 'broke\n\tat a.b' },
    ]);
    expect(failed).toEqual(['nothing']);
  });

  test.each([
    [{ pattern: '(a', types: [] }, '--pattern is wrong'],
    [{ pattern: '(a)', types: [] }, 'no named group'],
    [{ types: ['cod:integer'] }, '--types names "cod"'],
  ])('refuses %j', (changes, problem) => expect(parsed({ ...options, ...changes })).rejects.toThrow(problem));
});

describe('XML', () => {
  test('gives a row for each element, and fails one with a bad value alone', async () => {
    const xml = `\n<?xml version="1.0" encoding="ISO-8859-1"?><o:all xmlns:o="urn:o" xmlns:xsi="urn:xsi">
      <o:order id="007"><city>K\xf6ln &amp; <![CDATA[<b>]]></city><sum unit="EUR">19.90</sum><item>a</item><note xsi:nil="true"/></o:order>
      <o:order><sum>many</sum></o:order></o:all>`;
    const options = { format: 'xml', element: 'order', lists: ['item'], types: ['sum:decimal'] };
    const { json, failed, errors } = await parsed(options, file(Buffer.from(xml, 'latin1')));
    expect(json).toEqual([
      '{"@id":"007","city":"Köln & <b>","sum":{"@unit":"EUR","#text":19.90},"item":["a"],"note":null}',
    ]);
    expect(failed).toEqual(['<o:order><sum>many</sum></o:order>']);
    expect(errors).toContain('Line 4');
  });

  test.each([
    ['<a><row>1</a>', 'Line 1, column 13'],
    ['<!DOCTYPE a [<!ENTITY e "x">]><a><row>&e;</row></a>', 'undefined entity'],
    ['<a><rows>1</rows></a>', 'one of: a, rows'],
    [`${'<row>'.repeat(300)}${'</row>'.repeat(300)}`, 'nested more than'],
  ])('refuses %.40s', async (xml, problem) => {
    expect((await parsed({ format: 'xml', element: 'row' }, xml)).errors).toContain(problem);
  });

  test('reads back any text and attribute', async () => {
    const values = fc.sample(anyText, { seed: 1, numRuns: 200 });
    const escaped = (text) => text.replace(/[<>&"\s]/g, (mark) => `&#${mark.charCodeAt(0)};`);
    const documents = values.map((value) => `<r a="${escaped(value)}"><b>${escaped(value)}</b></r>`);
    expect((await parsed({ format: 'xml' }, ...documents)).rows).toEqual(values.map((b) => ({ '@a': b, b })));
  });
});

test('a whole file is decompressed first', async () => {
  const [csv, xml] = ['id,name\n1,Ada\n', Buffer.from('<a><id>1</id></a>')];
  expect((await parsed({}, file(gzipSync(csv)))).rows).toEqual([{ id: '1', name: 'Ada' }]);
  expect((await parsed({ format: 'xml' }, file(await compress(xml, 'zstd')))).rows).toEqual([{ id: '1' }]);
  expect((await parsed({}, file(gzipSync(csv).subarray(0, 20)))).errors).toContain('cut short');
});
