import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { runApp } from '../../runtime/testing.ts';
import { Message } from '../../sdk/index.ts';
import { messageUrl } from '../../sdk/kit/expressions/index.ts';
import {
  exampleOptions,
  expectHeldBack,
  faultyNetwork,
  reasons,
} from '../../test/services/catalog/storage-support.ts';
import { started, texts } from '../../test/support/apps.ts';
import app from './http-request.ts';
import { urlGuard } from './http-request/url-guard.ts';

async function serve(answer = (request, response) => void response.end(request.url)) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ method: request.method, headers: request.headers, body: await text(request) });
    answer(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as { port: number };
  return { port, url: `http://127.0.0.1:${port}`, requests };
}

test('the example: a GET has no body, and sends none of the headers that its answer keeps', async () => {
  const { url, requests } = await serve();
  const urlExpression = exampleOptions(app, {})['url-expression'].replace('http://localhost:8080', url);
  const { outputs } = await runApp(app, { urlExpression }, [
    { payload: 'é 7', headers: { authorization: 'x' } },
  ]);
  expect(texts(outputs)).toEqual(['/users/%C3%A9%207']);
  expect(outputs[0].headers).toEqual({ authorization: 'x', contentType: 'text/plain' });
  expect(requests).toMatchObject([{ method: 'GET', body: '' }]);
  expect(requests[0].headers.authorization).toBeUndefined();
});

test('method, body, headers and reply come from expressions, and numbers keep their digits', async () => {
  const { url, requests } = await serve((_, response) =>
    response.writeHead(201, { etag: 'v1' }).end('{"id":9007199254740993}'),
  );
  const options = {
    url: url.replace('//', '//ada:p%40ss@'),
    'httpclient.http-method-expression': "'post'",
    bodyExpression: '{name: payload}',
    headersExpression: "{'X-Name': payload, 'X-Count': 2, 'X-None': null}",
    expectedResponseType: 'java.util.Map',
    replyExpression: "{id: body.id, status: statusCode, tag: headers['ETag'][0]}",
  };
  expect(texts((await runApp(app, options, ['Ada'])).outputs)).toEqual([
    '{"id":9007199254740993,"status":201,"tag":"v1"}',
  ]);
  const headers = {
    'x-name': 'Ada',
    'x-count': '2',
    'content-type': 'application/json',
    authorization: `Basic ${btoa('ada:p@ss')}`,
  };
  expect(requests).toMatchObject([{ method: 'POST', body: '{"name":"Ada"}', headers }]);
});

test('an answer is read in its charset, or as bytes', async () => {
  const { url } = await serve((_, response) =>
    response.writeHead(200, { 'content-type': 'text/plain; charset=ISO-8859-1' }).end(Buffer.of(0xe9)),
  );
  expect(texts((await runApp(app, { url }, ['x'])).outputs)).toEqual(['é']);
  expect((await runApp(app, { url, expectedResponseType: 'byte[]' }, ['x'])).outputs[0].bytes()).toEqual(
    Buffer.of(0xe9),
  );
});

test('a compressed answer is decompressed within the limit, and one that is not text fails', async () => {
  const bodies = { '/ok': 'hello', '/large': Buffer.alloc(1_000_000), '/latin': Buffer.of(0xe9) };
  const { url, requests } = await serve((request, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(bodies[request.url])),
  );
  const options = { urlExpression: `'${url}' + payload`, maxResponseSize: '10KB' };
  const { outputs, deadLetters } = await runApp(app, options, Object.keys(bodies));
  expect(texts(outputs)).toEqual(['hello']);
  expect(reasons(deadLetters).join()).toMatch(/max-response-size.*not valid text.*byte\[]/);
  expect(requests[0].headers['user-agent']).toMatch(/^millrace\/\d/);
});

test.each([
  ['a fixed host', (url) => ({ url })],
  ['a host that messages choose', () => ({ urlExpression: 'payload' })],
])('%s is not called again before its Retry-After', async (_, optionsFor) => {
  const times = [];
  const { url } = await serve((_request, response) =>
    response.writeHead(times.push(Date.now()) === 1 ? 429 : 200, { 'retry-after': '1' }).end('done'),
  );
  expect(texts((await runApp(app, optionsFor(url), [url])).outputs)).toEqual(['done']);
  expect(times).toHaveLength(2);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
});

test('a message cannot add a header or set Host', async () => {
  const { url, port, requests } = await serve();
  const inputs = [
    { a: 'x\r\nb: y' },
    { 'a\r\nb': 'y' },
    { host: 'other.example', 'content-length': '99' },
  ].map((headers) => ({ payload: 'x', headers }));
  const { deadLetters } = await runApp(
    app,
    { url, httpMethod: 'POST', headersExpression: 'headers' },
    inputs,
  );
  expect(reasons(deadLetters)).toEqual([
    expect.stringContaining('line break'),
    expect.stringContaining('line break'),
  ]);
  expect(requests).toMatchObject([{ body: 'x', headers: { host: `127.0.0.1:${port}` } }]);
});

test.each([
  [
    "'http://api.example' + payload",
    ['http://api.example/a', 'http://api.example?a'],
    ['http://api.example.other.example', 'http://api.example@other.example', 'http://api.example:81/'],
  ],
  [
    "'http://api.example:80'.concat(payload) + '.json'",
    ['http://api.example:80/a.json'],
    ['http://api.example:8080/a.json', 'http://api.example:80@other.json'],
  ],
  [
    "'https://' + payload + '.api.example/a'",
    ['https://eu.api.example/a'],
    [
      'https://other.example/.api.example/a',
      'https://other.example#.api.example/a',
      'https://other.example\\.api.example/a',
    ],
  ],
  [
    "'http://node' + payload + '.api.example'",
    ['http://node2.api.example'],
    ['http://node.other.example/.api.example', 'http://node/.api.example'],
  ],
  ["'http://api.example:' + payload", ['http://api.example:81/a'], ['http://api.example:x@other.example']],
  [
    "'http://' + payload + '@api.example/'",
    ['http://ada@api.example/'],
    ['http://other.example/@api.example/'],
  ],
  [
    "(payload == 'a' ? 'http://a.example' : 'http://b.example') + payload",
    ['http://b.example/a'],
    ['http://b.example.other.example'],
  ],
  [
    "T(String).format('http://api.example%s', payload)",
    ['http://api.example/a'],
    ['http://api.example.other.example'],
  ],
  [
    "'http://api.example/users/' + payload",
    ['http://api.example/users/a..b?c=/../'],
    [
      'http://api.example/users/../admin',
      'http://api.example/users/%2E%2e',
      'http://api.example/users/.\t./a',
    ],
  ],
  ['payload', ['https://any.example/'], ['file:///tmp/a', 'nothing']],
])('what %s spells out holds', (expression, allowed, refused) => {
  const { check } = urlGuard(expression);
  for (const url of allowed) expect(check(url).href).toBe(new URL(url).href);
  for (const url of refused) expect(() => check(url)).toThrow(/message|no valid/);
});

test('an error, a redirect or an endless answer fails its message alone', async () => {
  const { url } = await serve((request, response) => {
    const flood = () => void response.write('x'.repeat(1000), (error) => error || setImmediate(flood));
    if (request.url === '/endless') flood();
    else response.writeHead(Number(request.url.slice(1)), { location: '/200' }).end('why');
  });
  const options = { urlExpression: `'${url}/' + payload`, maxResponseSize: '10KB' };
  const { outputs, deadLetters } = await runApp(app, options, ['404', '500', '302', 'endless', '200']);
  expect(texts(outputs)).toEqual(['why']);
  expect(deadLetters.map(({ attempts }) => attempts)).toEqual([1, 3, 1, 1]);
  expect(reasons(deadLetters).join()).toMatch(/404: why.*500.*redirects to \/200.*max-response-size/);
});

test('the stream waits through an outage, a 503 and an answer that never comes', async () => {
  const troubles = [];
  const { port } = await serve((request, response) =>
    (troubles.shift() ?? (() => response.end(request.url)))(response),
  );
  const network = await faultyNetwork(port);
  const running = await started(app, {
    urlExpression: `'http://127.0.0.1:${network.port}/' + payload`,
    timeout: 500,
  });
  await running.send('a');
  await expect.poll(() => running.outputs.length).toBe(1);
  network.refuse();
  await running.send('b');
  await expectHeldBack(running);
  network.accept();
  await expect.poll(() => running.outputs.length).toBe(2);
  troubles.push(
    (response) => response.writeHead(503).end(),
    () => {},
  );
  await running.send('c');
  await running.finish();
  expect(texts(running.outputs)).toEqual(['/a', '/b', '/c']);
});

test('where messages choose the host, a dead one does not hold up the rest', async () => {
  const { url, port } = await serve();
  const dead = await faultyNetwork(port);
  dead.refuse();
  const { outputs, deadLetters } = await runApp(app, { urlExpression: 'payload' }, [
    `http://127.0.0.1:${dead.port}`,
    url,
  ]);
  expect([outputs.length, deadLetters.length]).toEqual([1, 1]);
});

test("the message's id starts the Idempotency-Key of each attempt, unless an expression says otherwise", async () => {
  const { url, requests } = await serve((_, response) =>
    response.writeHead(requests.length > 1 ? 200 : 500).end(),
  );
  const { outputs } = await runApp(app, { url, httpMethod: 'POST' }, ['a', 'b']);
  for (const key of ["'own'", 'null'])
    await runApp(app, { url, headersExpression: `{'Idempotency-Key': ${key}}` }, ['c']);
  const [first, second] = outputs.map(({ id }) => expect.stringMatching(`^${id}@.+\\.http-request$`));
  expect(outputs[0].id).not.toBe(outputs[1].id);
  expect(requests.map(({ headers }) => headers['idempotency-key'])).toEqual([
    first,
    first,
    second,
    'own',
    undefined,
  ]);
});

const ENCODED = 'a%2Fb%3Fc%3Dd%26e%23f%20%2B%25%C3%A9';

test.each([
  ["'http://h/users/' + payload.v + '/orders?q=' + payload.v", 'http://h/users/@/orders?q=@'],
  ["payload.base + '/users/' + payload.v", 'http://h/v1/users/@'],
  ["'http://h' + payload.path", 'http://h/a/b?c=d'],
  ['payload.base + payload.path', 'http://h/v1/a/b?c=d'],
  ["'http://h?q='.concat(payload.v).trim()", 'http://h?q=@'],
  ["'http://h/' + (payload.n + 1) + '/' + payload.n + 1", 'http://h/8/71'],
  ["'http://h/' + (payload.none ?: 'a/b') + '/' + (payload.v ?: 'x')", 'http://h/a/b/@'],
  ["'http://h/a' + (payload.n > 0 ? '?q=' + payload.v : '')", 'http://h/a?q=@'],
  ["(payload.n > 0 ? 'http://h/a/' : 'http://h/b/') + payload.v", 'http://h/a/@'],
  ["T(String).format('%s/%03d/%s?q=%3$s', payload.base, payload.n, payload.v)", 'http://h/v1/007/@?q=@'],
  ["'http://h/%s'.formatted(payload.v)", 'http://h/@'],
  ["'http://{h}/{v}'.replace('{h}', 'h').replace('{v}', payload.v)", 'http://h/@'],
  ["'http://h/' + payload.v.replace('x', '/')", 'http://h/@'],
  ["'http://h/' + #urlEncode(payload.v)", 'http://h/@'],
  ["'http://h/?q=' + T(java.net.URLEncoder).encode(payload.v, 'UTF-8').replace('+', '%20')", 'http://h/?q=@'],
])('a value stays one value in %s', (expression, expected) => {
  const payload = { v: 'a/b?c=d&e#f +%é', n: 7, base: 'http://h/v1', path: '/a/b?c=d' };
  expect(messageUrl(expression)(new Message(JSON.stringify(payload)))).toBe(
    expected.replaceAll('@', ENCODED),
  );
});

test('message text adds no parameter or segment, unless --encode-url is off', async () => {
  const { url } = await serve();
  const options = { urlExpression: `'${url}/users/' + payload` };
  const { outputs, deadLetters } = await runApp(app, options, ['a/b?c=d&e#f +%é', '../admin']);
  expect(texts(outputs)).toEqual([`/users/${ENCODED}`]);
  expect(reasons(deadLetters)).toEqual([expect.stringContaining('".."')]);
  expect(texts((await runApp(app, { ...options, encodeUrl: false }, ['a/b?c'])).outputs)).toEqual([
    '/users/a/b?c',
  ]);
});

test('--into adds the answer, and makes no request for a payload that cannot take it', async () => {
  const answers = {
    '/json': ['application/json', '{\n "id": 9007199254740993,\n "rate": 1.10\n}'],
    '/text': ['text/plain', '007 "x"'],
    '/empty': ['application/json', ''],
    '/broken': ['application/json', '1,"admin":true'],
  };
  const { url, requests } = await serve(({ url: path }, response) =>
    response.writeHead(200, { 'content-type': answers[path][0] }).end(answers[path][1]),
  );
  const options = { urlExpression: `'${url}/' + payload.to`, into: 'Got.answer' };
  const inputs = ['json', 'text', 'empty', 'broken'].map((to) => `{"to": "${to}", "n": 1.0}`);
  const { outputs, deadLetters } = await runApp(app, options, [...inputs, '{"to":"json","Got":5}']);
  expect(texts(outputs)).toEqual([
    '{"to": "json", "n": 1.0,"Got":{"answer":{"id":9007199254740993,"rate":1.10}}}',
    '{"to": "text", "n": 1.0,"Got":{"answer":"007 \\"x\\""}}',
    '{"to": "empty", "n": 1.0,"Got":{"answer":null}}',
  ]);
  expect(reasons(deadLetters).join()).toMatch(/not JSON.*"Got" is not an object/);
  expect(requests).toHaveLength(4);
  const part = await runApp(app, { ...options, into: 'n', replyExpression: 'body.rate' }, [inputs[0]]);
  expect(texts(part.outputs)).toEqual(['{"to": "json", "n": 1.10}']);
});
