import { once } from 'node:events';
import { request } from 'node:http';
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { started, texts } from '../../test/support/apps.ts';
import http from './http.ts';

async function listening(options = {}) {
  const running = await started(http, options);
  const call = (path = '/', init = {}) =>
    fetch(`http://127.0.0.1:${running.port}${path}`, { method: 'POST', ...init });
  const first = async () => {
    await expect.poll(() => running.outputs).not.toEqual([]);
    return running.outputs[0];
  };
  return { ...running, call, first };
}

test('takes any bytes with their content type', async () => {
  const { call, first, status } = await listening();
  const body = Buffer.from([0, 255, 128, 10]);
  expect((await call('/', { body, headers: { 'content-type': 'image/png' } })).status).toBe(202);
  expect(status().counters.sent).toBe(1);
  expect((await first()).bytes()).toEqual(body);
  expect((await first()).headers).toMatchObject({ contentType: 'image/png', http_requestMethod: 'POST' });
});

test('text in another character set is read in that set', async () => {
  const { call, first } = await listening();
  await call('/', {
    body: Buffer.from('café', 'latin1'),
    headers: { 'content-type': 'text/plain; charset=ISO-8859-1' },
  });
  expect((await first()).text()).toBe('café');
  expect((await first()).with({ payload: 'CAFÉ' }).contentType).toBe('text/plain; charset=UTF-8');
});

test('a query or a form becomes JSON lists', async () => {
  const { call, outputs } = await listening();
  await call('/?a=1&a=2&__proto__=x', { method: 'GET' });
  await call('/', { body: new URLSearchParams({ b: 'é &' }) });
  await expect.poll(() => texts(outputs)).toEqual(['{"a":["1","2"],"__proto__":["x"]}', '{"b":["é &"]}']);
  expect(outputs[1].contentType).toBe('application/json');
});

test.each([
  [{}, ['accept', 'traceparent']],
  [{ 'mapped-request-headers': '*' }, ['accept', 'traceparent', 'x-team']],
  [{ 'mapped-request-headers': 'X-Team,Authorization' }, ['Authorization', 'X-Team', 'traceparent']],
])('with %j keeps the headers %j', async (options, kept) => {
  const { call, first } = await listening(options);
  const headers = { accept: 'a', authorization: 'b', cookie: 'c', 'x-team': 'd', traceparent: 'e' };
  await call('/', { body: 'x', headers });
  const names = Object.keys((await first()).headers).filter((name) => name.toLowerCase() in headers);
  expect(names.sort()).toEqual(kept);
});

test('refuses other paths, methods, origins and sizes', async () => {
  const { call, status } = await listening({
    'path-pattern': '/in/*',
    'max-size': '1KB',
    'allowed-origins': 'https://shop.example',
  });
  const unsized = new Blob([Buffer.alloc(1025)]).stream();
  expect((await call('/in/a/b')).status).toBe(404);
  expect((await call('/in/a', { method: 'PUT' })).status).toBe(405);
  expect((await call('/in/a', { headers: { origin: 'https://other.example' } })).status).toBe(403);
  expect((await call('/in/a', { body: Buffer.alloc(1025) })).status).toBe(413);
  expect((await call('/in/a', { body: unsized, duplex: 'half' })).status).toBe(413);
  expect((await call('/in/a', { body: Buffer.alloc(1024) })).status).toBe(202);
  expect(status().counters.sent).toBe(1);
});

test('a compressed body arrives decompressed, without its Content-Encoding', async () => {
  const { call, outputs } = await listening({ 'mapped-request-headers': '*' });
  const json = '{"a":"hello"}';
  const bodies = [
    ['gzip', gzipSync(json)],
    ['deflate', deflateSync(json)],
    ['Deflate', deflateRawSync(json)],
    ['br', brotliCompressSync(json)],
    ['br, gzip', gzipSync(brotliCompressSync(json))],
    ['identity', json],
    ['UTF-8', json],
  ];
  for (const [coding, body] of bodies)
    expect((await call('/', { body, headers: { 'content-encoding': coding } })).status).toBe(202);
  await expect.poll(() => texts(outputs)).toEqual(bodies.map(() => json));
  expect(outputs.filter(({ headers }) => 'content-encoding' in headers)).toEqual([]);
});

test('a body that cannot be decoded is refused', async () => {
  const { call, status } = await listening({ 'max-size': '100KB' });
  const answer = async (coding, body) =>
    (await call('/', { body, headers: { 'content-encoding': coding } })).status;
  expect(await answer('compress', 'x')).toBe(415);
  expect(await answer('gzip', 'not gzip')).toBe(400);
  expect(await answer('br', 'not brotli')).toBe(400);
  expect(await answer('gzip', gzipSync('cut short').subarray(0, -4))).toBe(400);
  expect(await answer('gzip', gzipSync(Buffer.alloc(10_000_000)))).toBe(413);
  expect((await call('/?name=caf%E9', { method: 'GET' })).status).toBe(422);
  expect(status().counters.sent).toBe(0);
});

test('a form is read in the character set that it names', async () => {
  const { call, first } = await listening();
  const headers = { 'content-type': 'application/x-www-form-urlencoded; charset=ISO-8859-1' };
  await call('/?q=%C3%A9', { body: 'name=caf%E9&flag&a=b=c%&=', headers });
  expect((await first()).json()).toEqual({ q: ['é'], name: ['café'], flag: [''], a: ['b=c%'], '': [''] });
});

test('asks senders to retry while paused', async () => {
  const { call, pause } = await listening();
  pause(true);
  const response = await call('/', { body: 'x' });
  expect([response.status, response.headers.get('retry-after')]).toEqual([503, '1']);
  pause(false);
  await expect.poll(async () => (await call('/', { body: 'x' })).status).toBe(202);
});

test('names a port that is taken', async () => {
  const { port } = await listening();
  await expect(started(http, { port })).rejects.toThrow(`Port ${port} is already in use`);
});

const keyed = (key: string, body = 'a') => ({
  body,
  headers: { 'idempotency-key': key, connection: 'close' },
});

test('a request with an Idempotency-Key is sent once, also at the same moment and after a restart', async () => {
  const { call, outputs, restart, status } = await listening();
  const answers = await Promise.all([call('/', keyed('k1')), call('/', keyed('"k1"'))]);
  await restart();
  for (const init of [keyed('k1'), keyed('k1', 'b'), keyed('k2')]) answers.push(await call('/', init));
  expect(answers.map((answer) => answer.status)).toEqual(Array(5).fill(202));
  await expect
    .poll(() => outputs.map((each) => `${each.id} ${each.text()}`))
    .toEqual(['k1 a', 'k1 b', 'k2 a']);
  expect(status().atLeastOnce).toBeUndefined();
  await call('/', { body: 'c' });
  expect(status().atLeastOnce).toContain('without an Idempotency-Key');
});

test('a key is forgotten after the window', async () => {
  const { call, outputs, advanceClock } = await listening({ idempotencyWindow: '1h' });
  await call('/', keyed('k'));
  await advanceClock(3_600_001);
  await call('/', keyed('k'));
  await expect.poll(() => texts(outputs)).toEqual(['a', 'a']);
});

test('a request that was refused is refused again, and not taken for a repeat', async () => {
  const { port } = await started(http, {}, { output: { messageKeyExpression: 'payload.absent.length()' } });
  const post = async () =>
    (await fetch(`http://127.0.0.1:${port}`, { method: 'POST', ...keyed('k', '{}') })).status;
  expect([await post(), await post()]).toEqual([422, 422]);
});

const lines = (body, headers = {}) => ({
  body,
  headers: { 'content-type': 'application/x-ndjson', ...headers },
});

test('JSON Lines give a message for each line, however they were saved', async () => {
  const { call, outputs } = await listening();
  const values = ['{"id":9007199254740993}', '"é"', '[1, 2]'];
  const requests = [
    lines(values.join('\n')),
    lines(`\ufeff\r\n${values.join(' \r\n\r\n\t')}\r\n`, {
      'content-type': 'Application/JSONL; charset=UTF-8',
    }),
    lines(values.join('\r')),
    lines(values.map((value) => `\ufeff${value}\n`).join('')),
    lines(gzipSync(values.join('\n')), { 'content-encoding': 'gzip' }),
    lines(Buffer.from(`\ufeff${values.join('\r\n')}`, 'utf16le')),
    lines(Buffer.from(values.join('\n'), 'latin1'), { 'content-type': 'application/jsonl;charset=latin1' }),
  ];
  for (const init of [lines(''), lines(' \n\n'), ...requests])
    expect((await call('/', init)).status).toBe(202);
  await expect.poll(() => texts(outputs)).toEqual(requests.flatMap(() => values));
  expect(outputs[0].headers).toMatchObject({ contentType: 'application/json', http_requestMethod: 'POST' });
});

test('one bad line is named, and no line is sent', async () => {
  const { port, status } = await started(
    http,
    {},
    { output: { messageKeyExpression: 'payload.k.length()' } },
  );
  const post = async (body) => {
    const response = await fetch(`http://127.0.0.1:${port}`, { method: 'POST', ...lines(body) });
    return `${response.status} ${await response.text()}`;
  };
  const good = '{"k":"a"}\r\n';
  expect(await post(`${good}\r\n{"k":\n${good}`)).toMatch(/^422 .*line 3.*not JSON/);
  expect(await post(Buffer.from(`${good}{"k":"é"}`, 'latin1'))).toMatch(/^422 .*line 2.*not UTF-8/);
  expect(await post(`${good}{}`)).toMatch(/^422 .*line 2/);
  expect(await post(good.repeat(100_001))).toMatch(/^413 .*over 100000 lines/);
  expect(status().counters.sent).toBe(0);
});

test('the ids of lines follow from the Idempotency-Key, and a repeat sends none', async () => {
  const { call, outputs, restart } = await listening();
  const init = lines('1\n\n3\n', keyed('k').headers);
  await call('/', init);
  await restart();
  expect((await call('/', init)).status).toBe(202);
  await call('/', lines('4', keyed('other').headers));
  await expect
    .poll(() => outputs.map((each) => `${each.id} ${each.text()}`))
    .toEqual(['k-1 1', 'k-3 3', 'other-1 4']);
});

test('--json-lines=false keeps the body whole', async () => {
  const { call, first } = await listening({ 'json-lines': false });
  await call('/', lines('1\n2\n'));
  expect([(await first()).text(), (await first()).contentType]).toEqual(['1\n2\n', 'application/x-ndjson']);
});

test('a request has only its own headers', async () => {
  const { call, outputs } = await listening();
  for (const headers of [{ traceparent: 'a' }, {}, { traceparent: 'b' }])
    await call('/', { body: 'x', headers });
  await call('/?again', { body: 'x', headers: { traceparent: 'b' } });
  await expect
    .poll(() => outputs.map(({ headers }) => headers.traceparent))
    .toEqual(['a', undefined, 'b', 'b']);
  expect(outputs[3].headers.http_requestUrl).toMatch(/\/\?again$/);
});

test.each([
  [{}, 'POST', { origin: 'https://shop.example' }, 403],
  [{}, 'POST', { origin: 'null' }, 403],
  [{}, 'POST', { origin: 'http://rebound.example', host: 'rebound.example' }, 403],
  [{}, 'GET', { 'sec-fetch-site': 'cross-site' }, 403],
  [{}, 'GET', { 'user-agent': 'Mozilla/5.0', host: 'rebound.example' }, 403],
  [{}, 'GET', { 'user-agent': 'Mozilla/5.0', 'sec-fetch-site': 'none' }, 202],
  [{}, 'GET', { 'user-agent': 'curl/8', host: 'proxy.example' }, 202],
  [{ 'http.cors.allowed-origins': '*' }, 'POST', { origin: 'https://shop.example' }, 202],
  [{ 'allowed-origins': 'https://Shop.example/' }, 'POST', { origin: 'https://shop.example' }, 202],
  [
    { 'allowed-origins': 'https://shop.example' },
    'GET',
    { 'sec-fetch-site': 'cross-site', referer: 'https://shop.example/a' },
    202,
  ],
])('with %j, a %s with %j gets %d', async (options, method, headers, expected) => {
  const { port } = await listening(options);
  const [response] = await once(
    request({ host: '127.0.0.1', port, method, headers, agent: false }).end(),
    'response',
  );
  expect(response.resume().statusCode).toBe(expected);
});

test("a preflight is answered by Spring's CORS options", async () => {
  const origin = 'https://shop.example';
  const { call } = await listening({
    'http.supplier.cors.allowed-origins': origin,
    'http.supplier.cors.allowed-headers': 'X-Team',
    'http.supplier.cors.allow-credentials': true,
  });
  const headers = { origin, 'access-control-request-headers': 'x-team,x-other' };
  expect(Object.fromEntries((await call('/', { method: 'OPTIONS', headers })).headers)).toMatchObject({
    'access-control-allow-origin': origin,
    'access-control-allow-headers': 'x-team',
    'access-control-allow-credentials': 'true',
  });
  await expect(listening({ 'allowed-origins': '*', 'allow-credentials': true })).rejects.toThrow(
    'name each origin',
  );
});
