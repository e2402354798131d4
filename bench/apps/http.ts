// The peer runs in this process too, and does the same work for both sides.
import { createServer } from 'node:http';
import { Agent } from 'undici';
import httpRequest from '../../apps/processors/http-request.ts';
import taskLauncher from '../../apps/sinks/task-launcher.ts';
import httpPoll from '../../apps/sources/http-poll.ts';
import http from '../../apps/sources/http.ts';
import { HOST, serving } from './support/serving.ts';
import { handlingRate, readingRate, withStage } from './support/stage.ts';
import { batchesOf, type Case, linesOf, loopRate, orders, secondRate, toPage } from './support/timing.ts';

const originAt = (port: number) => `http://${HOST}:${port}`;

function postingRate(port: number, payloads: string[], connections: number): Promise<number> {
  const [agent, origin] = [new Agent(), originAt(port)];
  const post = async (bodies: Iterable<string>) => {
    for (const body of bodies) {
      const response = await agent.request({ origin, path: '/', method: 'POST', body });
      if (response.statusCode >= 300) throw new Error(`${origin} answered ${response.statusCode}.`);
      await response.body.text();
    }
  };
  return loopRate(payloads, (page) => {
    const bodies = linesOf(page).values();
    return Promise.all(Array.from({ length: connections }, () => post(bodies)));
  }).finally(() => agent.close());
}

const answering = (status: number, body: string) =>
  createServer((request, response) => {
    const chunks: Buffer[] = [];
    request.on('data', (chunk: Buffer) => chunks.push(chunk));
    request.on('end', () => response.writeHead(status, { 'content-length': body.length }).end(body));
  });

export const cases: Case[] = [
  // The bare loop does not remember which items it has seen.
  ...[true, false].map((preventDuplicates): Case => ({
    app: preventDuplicates ? 'http-poll' : 'http-poll (--prevent-duplicates=false)',
    run() {
      const count = 50_000;
      const pages = [...batchesOf(orders(count), 500)].map((items) => `[${items.join()}]`);
      const api = createServer((request, response) =>
        response.end(pages[Number(request.url!.split('=')[1])] ?? '[]'),
      );
      return serving(api, async (port) => {
        const [agent, origin] = [new Agent(), originAt(port)];
        const bare = await secondRate(count, async () => {
          for (const page of pages.keys()) {
            const { body } = await agent.request({ origin, path: `/?page=${page}`, method: 'GET' });
            toPage(((await body.json()) as object[]).map((item) => JSON.stringify(item)));
          }
        }).finally(() => agent.close());
        const options = { url: origin, pageParam: 'page', firstPage: 0, watch: false, preventDuplicates };
        return { millrace: await readingRate(httpPoll, options, count), bare };
      });
    },
  })),
  {
    app: 'http',
    async run() {
      const post = (port: number) => postingRate(port, orders(20_000), 64);
      await serving(answering(202, ''), post); // Warms the client.
      return {
        millrace: await withStage(http, {}, ({ port }) => post(port)),
        bare: await serving(answering(202, ''), post),
      };
    },
  },
  {
    app: 'http-request',
    run: () =>
      serving(
        createServer((request, response) => request.pipe(response)),
        async (port) => {
          const [payloads, options] = [
            orders(10_000),
            { urlExpression: `'${originAt(port)}'`, httpMethod: 'POST' },
          ];
          await postingRate(port, payloads, 1); // Warms the server.
          return {
            millrace: await handlingRate(httpRequest, options, payloads, payloads.length),
            bare: await postingRate(port, payloads, 1),
          };
        },
      ),
  },
  {
    app: 'task-launcher (on a stand-in for the server)',
    run: () =>
      serving(answering(201, '{"executionId":1}'), async (port) => {
        const [payloads, serverUrl] = [orders(2000), originAt(port)];
        const launch = async (page: Buffer) => {
          for (const payload of linesOf(page)) {
            const body = JSON.stringify({ arguments: [`--payload=${payload}`], key: crypto.randomUUID() });
            await (await fetch(serverUrl, { method: 'POST', body })).json();
          }
        };
        await loopRate(payloads, launch); // Warms the client and the server.
        process.env.MILLRACE_TRIGGER_TOKEN = 'any';
        return {
          millrace: await handlingRate(taskLauncher, { task: 'import', serverUrl }, payloads).finally(
            () => delete process.env.MILLRACE_TRIGGER_TOKEN,
          ),
          bare: await loopRate(payloads, launch),
        };
      }),
  },
];
