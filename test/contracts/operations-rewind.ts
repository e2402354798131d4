// Reading retained messages again.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { cliFor, scratch } from '../support/cli.ts';
import type { TestServer } from '../support/server.ts';
import { streamScene } from '../support/streams.ts';

export const RETAINED = { 'app.http.producer.retention': '7d' };
export const PAIRS = `aggregator --payloads=text --correlation="payload.split(':')[0]" --release=size()==2`;
const PATIENT = { timeout: 60_000 };
export const pair = (...texts: string[]) => JSON.stringify(texts);

export function fileSink() {
  const path = join(scratch(), 'out');
  const lines = () => (existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : []);
  return {
    sink: `file --path=${path}`,
    holds: (wanted: string[]) => expect.poll(lines, PATIENT).toEqual(wanted),
  };
}

export function rewindTests(server: TestServer) {
  const cli = cliFor(() => server);

  test('a rewind resets the later stages, and sends the same messages through them again', async () => {
    const { streams } = server.client;
    const [scene, tap, { sink, holds }] = [streamScene(server), streamScene(server), fileSink()];
    const { name } = scene;
    await tap.deploy(`:${name}.dedupe > ${tap.recorder} --with-ids=true`);
    await scene.deploy(`http | dedupe --key=payload | ${PAIRS} | ${sink}`, RETAINED);
    const source = await scene.pids('http');
    await scene.post('a:1', 'a:1', 'a:2');
    await sleep(5);
    const between = new Date().toISOString();
    await scene.post('b:1', 'b:2', 'c:1');
    const [a, b] = [pair('a:1', 'a:2'), pair('b:1', 'b:2')];
    await holds([a, b]);
    await expect.poll(() => scene.stage('dedupe')).toMatchObject({ backlog: { records: 0 } });

    const planned = await streams.rewind(name, { to: 'start' }, { dryRun: true });
    expect(planned).toMatchObject({
      inputs: [{ label: 'dedupe', destination: `${name}.http`, records: 6 }],
      resets: ['dedupe', 'aggregator'],
      sinks: ['file'],
      streams: [tap.name],
    });
    expect(planned.inputs[0].reachesBackTo < between).toBe(true);
    const asked = await cli.run(`stream rewind ${name} --to=start`);
    expect(asked.stderr).toMatch(/The state of dedupe, aggregator is deleted.*Add --yes/s);
    await expect(streams.rewind(name, { label: 'file', to: 'start' })).rejects.toThrow(
      `not kept on ${name}.aggregator`,
    );

    await cli.ok(`stream rewind ${name}.http --to=start --yes`);
    // Had its open group stayed, c:1 would be paired with itself.
    await holds([a, b, a, b]);
    await expect.poll(() => tap.received(), PATIENT).toHaveLength(10);
    expect(tap.received().slice(5)).toEqual(tap.received().slice(0, 5));
    expect(await scene.pids('http')).toEqual(source);

    await streams.undeploy(name);
    await streams.rewind(name, { label: 'dedupe', to: between });
    await streams.deploy(name, RETAINED);
    await scene.running();
    await scene.post('c:2');
    await holds([a, b, a, b, b, pair('c:1', 'c:2')]);
    expect((await server.client.deadLetters.list(name)).total).toBe(0);
    expect(await (await server.fetch('/audit-records?size=1000')).text()).toContain(
      `Rewind of dedupe to ${between}`,
    );
  });
}

export function refusedRewindTests(server: TestServer) {
  test('retention and a rewind are refused', async () => {
    const { streams } = server.client;
    const { name } = streamScene(server);
    await streams.create({ name, definition: 'http | log' });
    await expect(streams.deploy(name, RETAINED)).rejects.toThrow('RabbitMQ deletes a message');
    await expect(streams.rewind(name, { to: 'start' })).rejects.toThrow('RabbitMQ deletes a message');
  });
}
