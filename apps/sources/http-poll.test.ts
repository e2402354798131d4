import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { runApp } from '../../runtime/testing.ts';
import { collector, crashing, startPair } from '../../test/simulation/real-apps.ts';
import { started, texts } from '../../test/support/apps.ts';
import { exampleOptions } from '../../test/services/catalog/storage-support.ts';
import poll from './http-poll.ts';

/** `answer` gives a body, or a status with headers and a body. */
async function api(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, 'http://api');
    const asked = {
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: request.headers,
      body: (await request.toArray()).join(''),
      at: performance.now(),
    };
    requests.push(asked);
    const given = answer(asked);
    const { status = 200, headers, body } = given.status || given.headers ? given : { body: given };
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

const upTo = (count) => Array.from({ length: count }, (_, id) => ({ id }));
const pageOf = (items, number) => items.slice(3 * number, 3 * number + 3);
const rows = (messages) => messages.map((message) => message.json());
const morePolls = (requests, count = 6) => {
  const until = requests.length + count;
  return expect.poll(() => requests.length).toBeGreaterThan(until);
};

const PAGINGS = {
  'link header': [
    {},
    (items, { p = 0 }) => ({
      headers:
        3 * p + 3 < items.length
          ? { link: `<?p=0>; rel="first", <?p=${Number(p) + 1}&a=b,c>; rel="next"` }
          : {},
      body: pageOf(items, Number(p)),
    }),
  ],
  'link in the body': [
    { items: 'value', next: '@odata.nextLink' },
    (items, { p = 0 }) => ({
      value: pageOf(items, Number(p)),
      '@odata.nextLink': 3 * p + 3 < items.length ? `/?p=${Number(p) + 1}` : null,
    }),
  ],
  cursor: [
    { items: 'data', next: 'data.-1.id', cursorParam: 'after' },
    (items, { after = -1 }) => ({ data: items.slice(Number(after) + 1, Number(after) + 4) }),
  ],
  'page number': [exampleOptions(poll, {}), (items, { page }) => ({ data: pageOf(items, page - 1) })],
  'page number, ending in 404': [
    { pageParam: 'p', firstPage: 0 },
    (items, { p }) => (3 * p < items.length ? pageOf(items, Number(p)) : { status: 404 }),
  ],
  'page number, repeating the last': [
    { pageParam: 'p' },
    (items, { p }) => pageOf(items, Math.min(p, Math.ceil(items.length / 3)) - 1),
  ],
};

test.each(
  Object.keys(PAGINGS).flatMap((name) => [
    [name, false],
    [name, true],
  ]),
)('pages by %s give each item once as the list grows, with resume %s', async (name, resume) => {
  const [options, answer] = PAGINGS[name];
  let items = upTo(7);
  const { url, requests } = await api(({ query }) => answer(items, query));
  const { outputs } = await started(poll, { ...options, url, resume, fixedDelay: '5ms' });
  await morePolls(requests);
  items = upTo(14);
  await expect.poll(() => outputs.length).toBeGreaterThanOrEqual(14);
  await morePolls(requests);
  expect(rows(outputs)).toEqual(items);
  const firstPages = requests.filter(
    ({ query }) => JSON.stringify(query) === JSON.stringify(requests[0].query),
  );
  expect(firstPages.length <= 2).toBe(resume);
});

test.each([
  ['an empty page', (number) => pageOf(upTo(14), number)],
  ['the same page', (number) => pageOf(upTo(14), Math.min(number, 4))],
])('a cursor that stays the same is followed up to %s', async (_end, pageAt) => {
  const { url, requests } = await api(() => ({ data: pageAt(requests.length - 1), next: 'scroll' }));
  const options = { items: 'data', next: 'next', cursorParam: 'c', preventDuplicates: false };
  expect(rows((await runApp(poll, { url, ...options, watch: false })).outputs)).toEqual(upTo(14));
});

test('endless empty pages end the poll, and the next one goes on from there', async () => {
  const { url, requests } = await api(({ query: { c = 0 } }) => ({
    data: Number(c) === 200 ? upTo(1) : [],
    next: Number(c) < 200 ? `${Number(c) + 1}` : null,
  }));
  const app = await started(poll, { url, items: 'data', next: 'next', cursorParam: 'c', fixedDelay: '1h' });
  await expect.poll(() => app.status().waitingFor).toContain('200 empty pages in a row');
  expect(requests).toHaveLength(200);
  await app.restart();
  await expect.poll(() => rows(app.outputs)).toEqual(upTo(1));
  expect(requests).toHaveLength(201);
});

test('a feed that grows between two pages loses no item', async () => {
  const { url } = await api(({ query }) => {
    if (query.p === '2') items = upTo(5);
    return pageOf(items, query.p - 1);
  });
  let items = upTo(1);
  const { outputs } = await runApp(poll, { url, pageParam: 'p', resume: true, watch: false });
  expect(rows(outputs)).toEqual(upTo(5));
});

test('a crash in the middle of a poll neither repeats nor loses an item', async () => {
  const [options, answer] = PAGINGS.cursor as [object, (...given) => object];
  const { url } = await api(({ query }) => answer(upTo(60), query));
  const [crashes, { app, messages }] = [crashing('source', /send/, 7, 4), collector()];
  await (
    await startPair(
      { app: poll, options: { ...options, url, watch: false, preventDuplicates: false } },
      { app },
      crashes,
    )
  ).drained();
  expect([crashes.crashes, rows(messages)]).toEqual([4, upTo(60)]);
});

test('a later poll asks only for what is newer, and equal items and long numbers are kept', async () => {
  let items = [
    '{"n":9007199254740993,"at":"2026-01-01T10:00:00+02:00"}',
    '{"n":1.10,"at":"2026-01-01T09:00:00Z"}',
  ];
  const { url, requests } = await api(({ query }) => `[${items.slice(query.since ? 1 : 0).join()}]`);
  const { outputs } = await started(poll, {
    url: `${url}?q=a%20b`,
    sinceField: 'at',
    sinceParam: 'since',
    fixedDelay: '5ms',
  });
  await morePolls(requests, 2);
  items = [...items, items[1]];
  await morePolls(requests, 3);
  expect([texts(outputs), requests.at(-1).query]).toEqual([
    items,
    { q: 'a b', since: '2026-01-01T09:00:00Z' },
  ]);
});

test('a stored cursor that has expired starts the poll again, without repeats', async () => {
  let isExpired = true;
  const { url, requests } = await api(({ query }) => {
    if (!query.c) isExpired = requests.length === 1;
    return !query.c ? { data: [1], next: 'x' } : isExpired ? { status: 410 } : { data: [2] };
  });
  const { outputs } = await started(poll, {
    url,
    items: 'data',
    next: 'next',
    cursorParam: 'c',
    fixedDelay: '5ms',
  });
  await morePolls(requests);
  expect(texts(outputs)).toEqual(['1', '2']);
});

test('OAuth tokens are reused and renewed, Retry-After is kept, and no credential goes to another origin', async () => {
  const login = await api(() => ({ access_token: `token${login.requests.length}`, expires_in: 3600 }));
  const other = await api(({ path }) =>
    path === '/linked' ? { headers: { link: `<${own.url}/moved>; rel=next` }, body: [2] } : [3],
  );
  const own = await api(({ path, headers }) => {
    if (headers.authorization !== 'Bearer token2') return { status: 401 };
    if (own.requests.length === 2) return { status: 429, headers: { 'retry-after': '0.6' } };
    if (path === '/moved') return { status: 302, headers: { location: `${other.url}/redirected` } };
    return { headers: { link: `<${other.url}/linked>; rel=next` }, body: [1] };
  });
  const oauth = { tokenUrl: login.url, clientId: 'shop', clientSecret: 's:1', scope: 'read' };
  const url = own.url.replace('//', '//ada:hush@');
  const { outputs } = await runApp(poll, { url, 'headers.X-Key': 'hush', ...oauth, watch: false });
  expect(texts(outputs)).toEqual(['1', '2', '3']);
  expect(login.requests.map(({ headers, body }) => [atob(headers.authorization.slice(6)), body])).toEqual(
    Array(2).fill(['shop:s%3A1', 'grant_type=client_credentials&scope=read']),
  );
  expect(own.requests[2].at - own.requests[1].at).toBeGreaterThan(590);
  expect(own.requests.map(({ headers }) => headers['x-key'])).toEqual(Array(4).fill('hush'));
  expect(other.requests.map(({ headers }) => [headers.authorization, headers['x-key']])).toEqual(
    Array(2).fill([undefined, undefined]),
  );
});

test.each([
  [{ status: 403, body: 'No such plan' }, {}, 'answered 403: No such plan'],
  ['<html>', {}, 'did not answer with JSON'],
  [{ results: [1] }, { pageParam: 'p' }, 'It has the fields results'],
  [{ next: 'abc' }, { next: 'next' }, 'give --cursor-param'],
  [[{ id: 1 }], { sinceField: 'at', sinceParam: 'since' }, 'No item has the field at'],
])('the answer %j ends a single poll with its cause', async (answer, options, problem) => {
  const { url } = await api(() => answer);
  await expect(runApp(poll, { url, ...options, watch: false })).rejects.toThrow(problem);
});
