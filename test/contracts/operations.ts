// What operating a live stream promises, on every broker.
import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import type { SettingsInput } from '../../server/settings.ts';
import { numbered } from '../support/apps.ts';
import { isAlive, streamScene, useStreamServer } from '../support/streams.ts';
import { diagnosisTests } from './operations-diagnosis.ts';
import { eventTimeTests } from './operations-event-time.ts';
import { identityTests } from './operations-identity.ts';
import { refusedRewindTests, rewindTests } from './operations-rewind.ts';
import { stateTests } from './operations-state.ts';

const AWKWARD = { a: `it's "quoted"`, b: 'back\\slash\\n', c: 'x; y | z, w > v', d: '', e: ' padded ' };
const MARKER = 'Zq7marker9';

/** `settings` is called once the tests have begun, so it may name a broker that a `beforeAll` has started. */
export function operationsContract(name: string, settings?: () => SettingsInput, { rewinds = true } = {}) {
  describe(`operations on ${name}`, { timeout: 180_000 }, () => {
    const server = useStreamServer(settings);
    identityTests(server);
    stateTests(server);
    eventTimeTests(server);
    (rewinds ? rewindTests : refusedRewindTests)(server);
    diagnosisTests(server);

    test('failed updates, a good one and a rollback lose nothing', async () => {
      const { streams } = server.client;
      const scene = streamScene(server);
      await scene.deploy(`http | ${scene.recorder} --tag=first`);
      const [source, sink] = await scene.pids();
      const traffic = await scene.traffic();
      const expectInForce = async (tag: string) => {
        await traffic.flows();
        await expect.poll(() => scene.received().at(-1)?.tag).toBe(tag);
        expect((await streams.get(scene.name)).dslText).toContain(`--tag=${tag}`);
        expect(await streams.manifest(scene.name)).toContain(`tag: ${tag}`);
      };

      const bad = (fault: string, more = {}) =>
        scene.update({ 'app.recorder.tag': 'bad', 'app.recorder.fault': fault }, more);
      expect((await bad('hang', { timeoutSeconds: 1 })).failure.reason).toContain(
        'recorder was not ready within 1 s',
      );
      expect((await bad('crash')).statusDescription).toContain('The recorder broke');
      expect(await scene.pids()).toEqual([source, sink]);
      expect(await bad('crash-when-active')).toMatchObject({
        status: 'deployed',
        version: 1,
        failure: { version: 4, reason: expect.stringContaining('when it took over') },
      });
      await expectInForce('first');
      expect((await scene.pids())[0]).toBe(source);

      const before = await scene.pids();
      await scene.update({ 'app.recorder.tag': 'good', 'app.http.path-pattern': '/**' });
      await expectInForce('good');
      const between = await scene.pids();
      await streams.rollback(scene.name);
      await scene.running();
      await expectInForce('first');

      await scene.expectReceived(await traffic.stop());
      expect(scene.received().filter(({ tag }) => tag === 'bad')).toEqual([]);
      expect([...before, ...between].filter(isAlive)).toEqual([]);
      expect((await scene.pids()).filter(isAlive)).toHaveLength(2);
      const history = await streams.history(scene.name);
      expect(history.map(({ info }) => info.status.statusCode).join(' ')).toBe(
        'DEPLOYED DELETED FAILED FAILED FAILED DELETED',
      );
    });

    test('scaling 4 to 2 to 4 and repartitioning strand nothing, and keep order per key', async () => {
      const scene = streamScene(server);
      await scene.deploy(`http | ${scene.recorder} --delay-ms=10`, {
        'app.http.producer.partitionKeyExpression': "payload.split(':')[0]",
        'deployer.recorder.count': '4',
      });
      const traffic = await scene.traffic((number) => `k${number % 7}:${number}`);
      for (const count of [2, 4]) {
        await traffic.flows();
        await server.client.streams.scale(scene.name, 'recorder', count);
        await scene.running();
        expect(await scene.pids('recorder')).toHaveLength(count);
      }
      await traffic.flows();
      const { links } = await scene.update({
        'app.http.producer.partitionCount': '2',
        'deployer.recorder.count': '2',
      });
      expect(links).toMatchObject([{ keyed: true, partitions: 2 }]);
      await traffic.flows();

      const accepted = await traffic.stop();
      await scene.expectReceived(accepted);
      const byKey = (texts: string[]) => texts.toSorted((a, b) => a.slice(0, 2).localeCompare(b.slice(0, 2)));
      expect(byKey([...new Set(scene.texts())].filter((text) => accepted.includes(text)))).toEqual(
        byKey(accepted),
      );
      expect(new Set(scene.received().map(({ index }) => index)).size).toBe(4);
    });

    test('a new link that fails as it takes over strands nothing', async () => {
      const scene = streamScene(server);
      await scene.deploy(`http | ${scene.recorder}`, {
        'app.http.producer.partitionKeyExpression': 'payload',
        'app.http.producer.partitionCount': '2',
      });
      const traffic = await scene.traffic();
      const failing = { 'app.recorder.fault': 'crash-when-active' };
      for (const [properties, more] of [
        [{ ...failing, 'app.http.producer.partitionCount': '3' }, {}],
        [failing, { definition: `http | bridge | ${scene.recorder}` }],
      ] as const) {
        await traffic.flows();
        expect(await scene.update(properties, more)).toMatchObject({ status: 'deployed', version: 1 });
      }
      await traffic.flows();
      await scene.expectReceived(await traffic.stop());
    });

    test('an update that removes a stage drains it first', async () => {
      const { streams } = server.client;
      const scene = streamScene(server);
      await scene.deploy(`http | transform --expression="payload + '!'" | ${scene.recorder} --delay-ms=10`, {
        'deployer.transform.count': '1',
      });
      const traffic = await scene.traffic();
      await traffic.flows();
      const update = { definition: `http | ${scene.recorder}` };
      expect(await streams.update(scene.name, update, { dryRun: true })).toMatchObject({
        stages: [{ change: 'keep' }, { change: 'replace' }, { label: 'transform', change: 'remove' }],
        drains: [`${scene.name}.http`, `${scene.name}.transform`],
      });
      expect(await streams.history(scene.name)).toHaveLength(1);

      await streams.update(scene.name, update);
      await scene.running();
      await traffic.flows();
      const accepted = await traffic.stop();
      await expect
        .poll(() => [...new Set(scene.texts().map((text) => text.replace('!', '')))])
        .toEqual(accepted);
      expect(
        scene
          .texts()
          .map((text) => (text.endsWith('!') ? 'o' : 'n'))
          .join(''),
      ).toMatch(/^o+n+$/);
      expect((await streams.holdings(scene.name)).destinations).toEqual([`${scene.name}.http`]);
    });

    test('awkward values reach the app unchanged, and a property left out is gone', async () => {
      const { streams } = server.client;
      const scene = streamScene(server);
      const properties = Object.fromEntries(
        Object.entries(AWKWARD).map(([key, value]) => [`app.recorder.values.${key}`, value]),
      );
      const expectValues = async (step: string, tag: string) => {
        await scene.running();
        await scene.post(step);
        await expect
          .poll(() => scene.received().at(-1))
          .toMatchObject({ text: step, tag, values: { ...AWKWARD, dsl: `a'b\\;|,"` } });
      };
      await scene.deploy(`http | ${scene.recorder} --values.dsl='a''b\\;|,"'`, {
        ...properties,
        'app.recorder.tag': 'given',
      });
      await expectValues('deploy', 'given');

      await streams.undeploy(scene.name);
      await streams.deploy(scene.name, properties);
      await expectValues('redeploy', 'none');
      await scene.update({ 'app.recorder.tag': 'updated' });
      await expectValues('update', 'updated');

      const [{ name: _name, ...exported }] = (await streams.export([scene.name])).streams;
      expect(await streams.apply(scene.name, exported)).toMatchObject({ action: 'none' });
      await streams.destroy(scene.name);
      expect(await streams.apply(scene.name, exported)).toMatchObject({ action: 'create' });
      await expectValues('apply', 'updated');
      await scene.update({}, { removeProperties: ['app.recorder.tag'] });
      await expectValues('removal', 'none');
    });

    test('a password appears nowhere, and its mask is never stored', async () => {
      const { streams, secrets } = server.client;
      const scene = streamScene(server);
      const { name: stream } = scene;
      const given = { password: `${MARKER}a`, url: `pg://me:${MARKER}b@db/x` };
      await scene.deploy(`http | ${scene.recorder} --password=${given.password}`, {
        'app.recorder.url': given.url,
      });
      const failed = await scene.update({ 'app.recorder.fault': 'crash' });
      expect(failed.failure.reason).toContain('pg://me:');

      const masked = {
        definition: failed.definition,
        properties: { ...failed.properties, 'app.recorder.tag': 'masked' },
      };
      expect(masked.definition).toContain('******');
      await streams.apply(stream, masked);
      await scene.running();
      await scene.post('hello');
      await expect.poll(scene.received).toMatchObject([{ tag: 'masked', ...given }]);
      await expect(streams.apply('other', masked)).rejects.toMatchObject({ code: 'masked-value' });

      const paths = [
        'definitions',
        'export',
        'info',
        ...['definitions', 'deployments', 'deployments/history', 'validation', 'logs'].map(
          (path) => `${path}/${stream}`,
        ),
      ];
      const urls = [
        ...paths.map((path) => `/streams/${path}`),
        `/streams/deployments/manifest/${stream}/1`,
        '/runtime/streams',
        '/audit-records?size=100',
        '/metrics',
      ];
      const answers = await Promise.all(urls.map((url) => server.fetch(url)));
      expect(answers.filter(({ ok }) => !ok)).toEqual([]);
      const everything = [
        ...(await Promise.all(answers.map((answer) => answer.text()))),

        JSON.stringify(
          await streams
            .update(stream, { definition: `http | recorder --password=${MARKER} --oops=1` })
            .catch((error) => error),
        ),
        execFileSync('ps', ['-ww', '-o', 'args', '-p', (await scene.pids()).join()], { encoding: 'utf8' }),
        ...server.logs,
      ].join('\n');
      expect(everything).toContain('Created with pg://me:');
      expect(everything).not.toContain(MARKER);

      const {
        streams: [{ name: _name, ...exported }],
        secrets: names,
      } = await streams.export([stream]);
      await expect(streams.apply(stream, exported)).rejects.toMatchObject({ code: 'missing-secret' });
      for (const secret of names) await secrets.set(secret, 'stored ${x}');
      await streams.apply(stream, exported);
      await scene.running();
      await scene.post('again');
      await expect
        .poll(() => scene.received().at(-1))
        .toMatchObject({ password: 'stored ${x}', url: 'pg://me:stored ${x}@db/x' });
    });

    test('one failing message of 1,000 is dead-lettered, and a replay reaches its stage alone', async () => {
      const { deadLetters, streams } = server.client;
      const [scene, tap] = [streamScene(server), streamScene(server)];
      await tap.deploy(`:${scene.name}.http > ${tap.recorder}`);
      await scene.deploy(`http | ${scene.recorder} --refuse=500`);
      const all = numbered(1000);
      await Promise.all(numbered(20).map((_, at) => scene.post(...all.slice(at * 50, (at + 1) * 50))));
      await expect
        .poll(() => scene.stage('recorder'))
        .toMatchObject({ deadLetters: 1, counters: { received: 1000, failed: 1 } });
      await expect.poll(() => [scene.texts().length, tap.texts().length]).toEqual([999, 1000]);

      const { letters, total } = await deadLetters.list(scene.name);
      const deadLetter = {
        payload: '500',
        label: 'recorder',
        error: expect.stringContaining('Refused 500'),
        attempts: 1,
      };
      expect({ letters, total }).toMatchObject({ letters: [deadLetter], total: 1 });
      expect(await deadLetters.get(scene.name, letters[0].id)).toMatchObject(deadLetter);

      await scene.update({ 'app.recorder.refuse': 'bad' });
      expect(await deadLetters.replay(scene.name, { ids: [letters[0].id] })).toBe(1);
      await scene.expectReceived(all);
      await streams.send(scene.name, 'http', { payload: 'bad' });
      await tap.expectReceived(['bad']);
      expect(tap.texts()).toHaveLength(1001);
      await expect
        .poll(async () => (await deadLetters.list(scene.name)).letters)
        .toMatchObject([{ payload: 'bad' }]);
      expect(await deadLetters.purge(scene.name)).toBe(1);
      expect((await deadLetters.list(scene.name)).total).toBe(0);
    });

    test('the live tap shows what passes its filter, and ends at its limit', async () => {
      const scene = streamScene(server);
      await scene.deploy(`http | ${scene.recorder}`);
      const traffic = await scene.traffic();
      const events = [];
      for await (const event of server.client.streams.tap(scene.name, 'http', {
        filter: "payload.endsWith('7')",
        limit: 3,
      }))
        events.push(event);
      const event = {
        payload: expect.stringMatching(/7$/),
        encoding: 'text',
        headers: { contentType: expect.stringContaining('text/plain') },
      };
      expect(events).toMatchObject([event, event, event]);
      await scene.expectReceived(await traffic.stop());
    });
  });
}
