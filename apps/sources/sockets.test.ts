import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { parse3164 } from '../../formats/syslog/index.ts';
import { runApp } from '../../runtime/testing.ts';
import { exampleOptions, expectHeldBack } from '../../test/services/catalog/storage-support.ts';
import { freePort } from '../../test/services/rigs/process.ts';
import { numbered, started, texts } from '../../test/support/apps.ts';
import tcpSink from '../sinks/tcp.ts';
import websocketSink from '../sinks/websocket.ts';
import syslog from './syslog.ts';
import tcp from './tcp.ts';
import websocket from './websocket.ts';

const host = '127.0.0.1';
const example = (app, more = {}) => started(app, { ...exampleOptions(app, {}), port: 0, ...more });
/** Resolves when the source closes its side. */
const sendAll = (port: number, data: string | Buffer) =>
  once(connect(port, host).resume().end(data), 'close');

function client(port: number, path: string, options = {}) {
  const socket = new WebSocket(`ws://${host}:${port}${path}`, options);
  const heard = [];
  socket.on('message', (data: Buffer, isBinary) => heard.push(isBinary ? data : String(data)));
  onTestFinished(() => socket.on('error', () => {}).terminate());
  return { socket, heard, opened: once(socket, 'open') };
}

test('tcp: frames arrive in order with their sender, and one that is too large is skipped alone', async () => {
  const app = await example(tcp, { bufferSize: 100 });
  await sendAll(app.port, `${numbered(20_000).join('\n')}\n${'x'.repeat(200_000)}\nlast`);
  expect(app.status().counters.sent).toBe(20_001);
  await expect.poll(() => texts(app.outputs)).toEqual([...numbered(20_000), 'last']);
  expect(app.outputs[0].headers).toMatchObject({ ip_address: host, ip_tcp_remotePort: expect.any(Number) });
  expect(app.status().waitingFor).toMatch(/discarded, 1 in all.*raise --buffer-size/);
});

test('tcp: a paused source holds its senders back, and a stopping one takes what they had written', async () => {
  const app = await example(tcp);
  app.pause(true);
  await expect.poll(() => app.status().phase).toBe('paused');
  const socket = connect(app.port, host).resume();
  socket.write(`${'x'.repeat(999)}\n`.repeat(30_000));
  await once(socket, 'connect');
  await app.restart();
  await expect.poll(() => app.outputs.length).toBe(30_000);
});

test('tcp sink: it waits out an outage of its server, and dead-letters a payload that would split', async () => {
  const [port, sockets] = [await freePort(), []];
  let heard = '';
  const server = createServer((socket) => sockets.push(socket.on('data', (data) => (heard += String(data)))));
  onTestFinished(() => void server.close());
  await once(server.listen(port, host), 'listening');
  const app = await started(tcpSink, { ...exampleOptions(tcpSink, {}), host, port });
  await app.send(['a', 'b']);
  await expect.poll(() => heard).toBe('a\nb\n');
  sockets[0].end();
  await once(server.close(), 'close');
  await app.send('c');
  await expectHeldBack(app);
  server.listen(port, host);
  await app.send(['d\ne', 'f']);
  await app.finish();
  expect(heard).toBe('a\nb\nc\nf\n');
  expect(await app.deadLetters()).toMatchObject([{ error: expect.stringContaining('arrive as two') }]);
});

test('tcp: RAW takes a connection for each message', async () => {
  const source = await example(tcp, { decoder: 'raw' });
  await runApp(tcpSink, { host, port: source.port, encoder: 'raw', close: true }, ['a\r\nb', 'c']);
  await expect.poll(() => texts(source.outputs)).toEqual(['a\r\nb', 'c']);
});

test('syslog: TCP and UDP on one port', async () => {
  const app = await example(syslog);
  const entry = (text) => `<14>1 - host app - - - ${text}`;
  await sendAll(app.port, `${entry('line')}\r\n${entry('two\nlines').length} ${entry('two\nlines')}\n`);
  const udp = createSocket('udp4');
  udp.send(entry('datagram\n'), app.port, host, () => udp.close());
  await expect
    .poll(() => app.outputs.map((message) => message.json().syslog_MESSAGE))
    .toEqual(['line', 'two\nlines', 'datagram']);
  await expect(started(syslog, { port: app.port, protocol: 'udp' })).rejects.toThrow('already in use');
});

test('syslog: the fields of RFC 3164 are headers too, and what cannot be read is kept', async () => {
  const app = await started(syslog, { port: 0 });
  await sendAll(app.port, Buffer.from('<34>Oct 11 22:14:15 web su: café\nnoise\n', 'latin1'));
  await expect
    .poll(() => app.outputs.map((message) => message.json()))
    .toMatchObject([{ MESSAGE: ': café' }, { UNDECODED: 'noise' }]);
  expect(app.outputs.map(({ headers }) => headers.syslog_HOST)).toEqual(['web', undefined]);
});

test.each([
  ['systemd-logind[12]: New session', 'systemd-logind'],
  ['org.gnome.Shell.desktop: x', 'org.gnome.Shell.desktop'],
  ['postfix/smtpd[7]: connect', 'postfix/smtpd'],
  ['(sd-pam)[3]: x', '(sd-pam)'],
  ['my_app-2 started: now', 'my_app-2'],
  ['hello, world', 'hello'],
  [': no tag', undefined],
])('syslog: the tag of %j is %j', (content, TAG) => {
  const { TAG: tag, MESSAGE } = parse3164(`<34>Oct 11 22:14:15 web ${content}`);
  expect([tag, MESSAGE]).toEqual([TAG, content.slice(TAG?.length)]);
});

test('websocket: text and bytes arrive through a pause and a restart, and limits are told', async () => {
  const app = await example(websocket, { maxSize: 10 });
  await expect(client(app.port, '/other').opened).rejects.toThrow('400');
  const large = client(app.port, '/events');
  await large.opened;
  large.socket.send('x'.repeat(11));
  expect((await once(large.socket, 'close'))[0]).toBe(1009);

  const { socket, opened } = client(app.port, '/events');
  await opened;
  app.pause(true);
  for (const text of numbered(2000)) socket.send(text);
  socket.send(Buffer.of(255));
  const [[code]] = await Promise.all([once(socket, 'close'), app.restart()]);
  expect(code).toBe(1001);
  await expect
    .poll(() => app.outputs.map(({ payload }) => payload))
    .toEqual([...numbered(2000), Buffer.of(255)]);
});

test('websocket: a web page connects only from an origin that was named', async () => {
  const connects = ({ port }, origin: string, headers = {}) =>
    client(port, '/events', { origin, headers }).opened.then(
      () => true,
      (error) => error.message,
    );
  const refused = expect.stringContaining('403');
  const closed = await example(websocket);
  expect(await connects(closed, 'https://shop.example')).toEqual(refused);
  expect(await connects(closed, 'null')).toEqual(refused);
  expect(await connects(closed, `http://${host}:1`)).toEqual(refused);
  expect(await connects(closed, 'http://shop.example', { host: 'shop.example' })).toEqual(refused);
  expect(await connects(closed, `http://${host}:${closed.port}`)).toBe(true);
  const open = await example(websocket, { allowedOrigins: 'https://shop.example' });
  expect(await connects(open, 'https://shop.example')).toBe(true);
  expect(await connects(open, 'https://other.example')).toEqual(refused);
});

test('websocket sink: it waits for a reader, also after one has left, and refuses web pages', async () => {
  const app = await example(websocketSink);
  await expect(client(app.port, '/websocket', { origin: 'https://example.com' }).opened).rejects.toThrow(
    '403',
  );
  const first = client(app.port, '/websocket');
  await app.send(['a', Buffer.of(255)]);
  await expect.poll(() => first.heard).toEqual(['a', Buffer.of(255)]);
  first.socket.close();
  await once(first.socket, 'close');
  await app.send('b');
  await expectHeldBack(app);
  const second = client(app.port, '/websocket');
  await app.finish();
  expect(second.heard).toEqual(['b']);
});

test('websocket sink: a client that does not read is cut off', async () => {
  const app = await example(websocketSink, { clientTimeout: 100, waitForClient: false });
  const { socket, opened } = client(app.port, '/websocket', { autoPong: false });
  await opened;
  await app.send('a');
  expect((await once(socket, 'close'))[0]).toBe(1006);
  await app.finish();
});
