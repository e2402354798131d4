import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { expect, onTestFinished } from 'vitest';
import type { Client } from '../../client/index.ts';
import { quote } from '../../dsl/syntax/value.ts';

/** Every name is a task, with any options. */
export const anyTaskCatalog = {
  find: (type, name) =>
    type === 'task'
      ? { name, type, version: '1', uri: 'test:', manifest: { name, type, description: '' } }
      : undefined,
  names: () => [],
};

/** A step that runs the command. */
export const sh = (label: string, command: string) => `${label}: shell --command=${quote(command)}`;

/** A task under a name that no other test uses. Its runs are stopped when the test ends. */
export async function taskScene(client: Client, definition: string, properties = {}) {
  const name = `t${randomBytes(4).toString('hex')}`;
  await client.tasks.create({ name, definition, properties });
  const executions = async (query = {}) =>
    (await client.tasks.executions({ name, size: 1000, ...query })).items;
  onTestFinished(async () => {
    await client.tasks.destroy(name, { cleanup: true }).catch(() => {});
    await expect.poll(() => client.tasks.count({ name })).toBe(0);
  });
  const launch = async (request = {}) => (await client.tasks.launch(name, request)).executionId;
  async function ended(id: number) {
    await expect
      .poll(async () => (await client.tasks.execution(id)).endTime, { timeout: 50_000 })
      .not.toBeNull();
    return client.tasks.run(id);
  }
  return { name, executions, launch, ended, run: async (request = {}) => ended(await launch(request)) };
}

/** Each step's state and number of attempts, as in `a succeeded 1`. */
export const progress = ({ steps }) =>
  steps.map(({ label, state, attempts }) => `${label} ${state} ${attempts.length}`);

/** A web server on loopback, for the length of the current test. */
export async function serveHttp(respond: RequestListener = (_request, response) => response.end()) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    respond(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** A mail server on loopback, for the length of the current test. */
export async function serveMail() {
  const mails = [];
  const server = new SMTPServer({
    allowInsecureAuth: true,
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 100,
    onAuth: ({ username, password }, _session, done) =>
      done(password === 'p@ss' ? null : new Error('Wrong password'), { user: username }),
    onData(stream, { envelope }, done) {
      const to = envelope.rcptTo.map(({ address }) => address);
      text(stream).then((body) => {
        mails.push({ to, text: body });
        done();
      }, done);
    },
  });
  // The test may end while a mail that it does not wait for is on its way.
  server.on('error', () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return { url: `smtp://me:p%40ss@127.0.0.1:${server.server.address().port}`, mails };
}
