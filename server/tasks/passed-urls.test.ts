import { expect, test } from 'vitest';
import { startTestServer } from '../../test/support/server.ts';
import { serveHttp, taskScene } from '../../test/support/tasks.ts';

test("a value that is passed into a URL's path or query stays one value", async () => {
  const { client } = await startTestServer();
  const { url, requests } = await serveHttp();
  const task = await taskScene(
    client,
    [
      'a: http-call --url=${args.base}/users/${args.name}?q=${args.name}',
      'b: http-call --url=${args.base}/${args.name} --encode-url=false',
      'c: http-call --url=${args.base}/users/${args.dots}',
    ].join(' && '),
  );
  const run = await task.run({ arguments: [`--base=${url}/v1`, '--name=a/b?c&d', '--dots=..'] });
  expect(requests.map((request) => request.url)).toEqual([
    '/v1/users/a%2Fb%3Fc%26d?q=a%2Fb%3Fc%26d',
    '/v1/a/b?c&d',
  ]);
  expect([run.state, JSON.stringify(run)]).toEqual([
    'failed',
    expect.stringContaining('would lead elsewhere'),
  ]);
});
