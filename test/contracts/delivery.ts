// The delivery rules, seen from outside: a real server, real stage processes, and the given broker.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import type { SettingsInput } from '../../server/settings.ts';
import { numbered, scratchDirectory } from '../support/apps.ts';
import { form, startTestServer } from '../support/server.ts';
import { postAll } from '../support/traffic.ts';

const linesOf = (path: string) =>
  existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];

function missing(wanted: string[], found: string[]): number {
  const present = new Set(found);
  return wanted.filter((each) => !present.has(each)).length;
}

async function startScene(settings: SettingsInput) {
  const directory = scratchDirectory();
  const server = await startTestServer({ ...settings, logLevel: 'warn' });
  const { streams } = server.client;
  const instance = async (stream: string, label: string) =>
    (await streams.info(stream)).stages.find((stage) => stage.label === label).instances[0];
  return {
    ...server,
    directory,
    instance,
    name: `S-${randomUUID().slice(0, 8)}`,
    deploy: async (name: string, definition: string, properties = {}) => {
      await streams.create({ name, definition });
      await streams.deploy(name, properties);
      await expect.poll(() => streams.info(name)).toMatchObject({ status: 'deployed', settled: true });
    },
    register: async (type: string, name: string, source: string) => {
      writeFileSync(join(directory, `${name}.ts`), source);
      const uri = pathToFileURL(join(directory, `${name}.ts`)).href;
      expect((await server.fetch(`/apps/${type}/${name}`, form({ uri }))).status).toBe(201);
    },
    /** What every `log` sink has written, from the files, since the API returns only the last lines. */
    logged: () =>
      readdirSync(server.dataDir, { recursive: true, encoding: 'utf8' })
        .filter((path) => /output\.log(\.1)?$/.test(path))
        .flatMap((path) => linesOf(join(server.dataDir, path)))
        .flatMap((line) => /^\S+ INFO  log-sink: (.*)$/.exec(line)?.[1] ?? []),
  };
}

export function deliveryContract(broker: string, settings: () => SettingsInput): void {
  describe(`delivery on ${broker}`, { timeout: 300_000 }, () => {
    test('100,000 messages reach a stream and its tap intact while every stage is killed', async () => {
      const { name, directory, deploy, instance, logged } = await startScene(settings());
      const tap = `${name}-tap`;
      const output = join(directory, 'tapped');
      await deploy(name, 'http | header-enricher | log');
      await deploy(
        tap,
        `:${name}.header-enricher > transform --expression=payload.toUpperCase() | file --path=${output}`,
      );

      const bodies = numbered(100_000).map((id) => `m${id}é${id}.`);
      const traffic = postAll((await instance(name, 'http')).attributes.url, bodies, {
        senders: 128,
        deadlineMs: 280_000,
      });
      const stages = [
        [name, 'http'],
        [name, 'header-enricher'],
        [tap, 'transform'],
        [name, 'log'],
        [tap, 'file'],
      ];
      const killed = new Set<string>();
      for (const [turn, [stream, label]] of [...stages, ...stages].entries()) {
        await expect.poll(traffic.accepted, { interval: 10 }).toBeGreaterThan(5000 + turn * 8000);
        let pid: string;
        await expect
          .poll(async () => {
            const { phase, attributes } = await instance(stream, label);
            pid = attributes.pid;
            return phase === 'running' && pid !== undefined && !killed.has(pid);
          })
          .toBe(true);
        killed.add(pid);
        process.kill(Number(pid), 'SIGKILL');
      }
      await traffic.done;

      const capitals = bodies.map((body) => body.toUpperCase());
      await expect.poll(() => missing(capitals, linesOf(output)), { interval: 500 }).toBe(0);
      await expect.poll(() => missing(bodies, logged()), { interval: 500 }).toBe(0);
      // A kill in the middle of a write may leave the start of a line, but never another message.
      const whole = (line: string) => line.endsWith('.');
      expect(missing(linesOf(output).filter(whole), capitals)).toBe(0);
      expect(missing(logged().filter(whole), bodies)).toBe(0);
    });

    test('a message that crashes its process every time is dead-lettered, and the rest pass', async () => {
      const { name, directory, register, client } = await startScene(settings());
      await register(
        'processor',
        'fragile',
        `import { defineProcessor } from 'millrace';
        export default defineProcessor({
          name: 'fragile',
          description: 'Dies on one message.',
          create: () => (message) => {
            const { id } = message.json<{ id: number }>();
            if (id === 617) process.kill(process.pid, 'SIGKILL');
            return String(id);
          },
        });`,
      );
      const output = join(directory, 'survivors');
      const definition = `load-generator --format=json --message-size=100 | fragile | file --path=${output}`;
      await client.streams.create({ name, definition, deploy: true });

      const rest = numbered(1000).filter((id) => id !== '617');
      await expect.poll(() => [...new Set(linesOf(output))], { timeout: 200_000 }).toEqual(rest);
      const letters = async () => (await client.deadLetters.list(name)).letters;
      await expect
        .poll(letters)
        .toMatchObject([
          { payload: expect.stringContaining('"id":617'), error: expect.stringContaining('crashed') },
        ]);
    });

    test('a stalled sink holds the source back at the cap, by name, and loses nothing', async () => {
      const { name, directory, deploy, instance, client } = await startScene(settings());
      const blocker = join(directory, 'blocker');
      writeFileSync(blocker, '');
      await deploy(name, `http | file --path=${join(blocker, 'out')}`, {
        'app.http.producer.maxBacklog': '1MB',
      });
      const { url } = (await instance(name, 'http')).attributes;

      const bodies = numbered(600).map((id) => id.padEnd(100_000, '.'));
      const traffic = postAll(url, bodies, { senders: 4 });
      await expect
        .poll(async () => (await client.streams.info(name)).statusDescription)
        .toContain(`Group "${name}" has reached the backlog cap`);
      await expect.poll(async () => (await fetch(url)).headers.get('retry-after')).toBe('1');
      expect(traffic.accepted()).toBeLessThan(bodies.length);

      rmSync(blocker);
      await traffic.done;
      await expect.poll(() => missing(bodies, linesOf(join(blocker, 'out'))), { interval: 500 }).toBe(0);
    });
  });
}
