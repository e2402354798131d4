// What every platform must do. Its workloads are test/support/probe-stage.mjs, seen only through the interface.
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Deployer, Workload, WorkloadId, WorkloadState } from '../../deploy/deployer.ts';

/** The address of a pod that is gone does not refuse a connection. It stays silent. */
const NO_ANSWER = /fetch failed|timeout/;

export interface DeployerFixture {
  /** A deployer for this fixture's own, at first empty, set of workloads. Each call has the same settings. */
  open(): Deployer | Promise<Deployer>;
  /** A URI that this platform runs as the probe. */
  probeUri: string;
  /** A broker URL that `validate` accepts. */
  brokerUrl: string;
  /** Called after the workloads have been removed. */
  stop?(): void | Promise<void>;
}

export async function askProbe(url: string | undefined, path = '/') {
  // A process's first fetch never settles if the other side hangs up at once, as Docker's proxy may.
  return (await fetch(`${url}${path}`, { signal: AbortSignal.timeout(5000) })).json();
}

/** Opens the fixture for one test, and removes its workloads afterwards. */
export async function deployerHarness(fixture: DeployerFixture) {
  const harness = {
    deployer: await fixture.open(),
    workload(
      id: Partial<WorkloadId> = {},
      launch: Record<string, unknown> = {},
      rest: Partial<Workload> = {},
    ) {
      const listens = launch.listens === undefined ? undefined : 'http';
      return {
        id: { kind: 'stage', owner: 'STREAM-1', label: 'probe', revision: 'a', index: 0, ...id },
        app: { name: 'probe', type: 'source', version: '1', uri: fixture.probeUri, listens },
        launch,
        environment: {},
        properties: {},
        ...rest,
      } satisfies Workload;
    },
    async start(id?: Partial<WorkloadId>, launch?: Record<string, unknown>, rest?: Partial<Workload>) {
      const workload = harness.workload(id, launch, rest);
      await harness.deployer.start(workload);
      return workload.id;
    },
    until: (id: WorkloadId, holds: (state: WorkloadState) => unknown) =>
      vi.waitFor(
        async () => {
          const state = (await harness.deployer.list()).find((found) => isDeepStrictEqual(found.id, id));
          if (!state || !(await holds(state))) throw new Error(`Still ${JSON.stringify(state)}`);
          return state;
        },
        { timeout: 50_000, interval: 25 },
      ),
    ready: (id: WorkloadId) => harness.until(id, (state) => state.controlUrl && askProbe(state.controlUrl)),
    /** A new server's deployer. `meanwhile` runs while there is none. */
    async reopen(meanwhile?: () => unknown) {
      await harness.deployer.close();
      await meanwhile?.();
      harness.deployer = await fixture.open();
    },
  };
  onTestFinished(async () => {
    await Promise.all((await harness.deployer.list()).map(({ id }) => harness.deployer.remove(id, 0)));
    await harness.deployer.close();
    await fixture.stop?.();
  });
  return harness;
}

export function deployerContract(name: string, start: () => DeployerFixture | Promise<DeployerFixture>) {
  const setUp = async () => deployerHarness(await start());

  describe(`${name} deployer contract`, () => {
    test('starts a workload once, with its launch, environment and memory, and removes it', async () => {
      const platform = await setUp();
      const changed = vi.fn();
      platform.deployer.onChange(changed);
      const launch = { text: `"q" \\ ; | $HOME $(x) é` };
      const rest = { environment: { GREETING: launch.text }, properties: { memory: '256m' } };
      const [id] = await Promise.all([platform.start({}, launch, rest), platform.start({}, launch, rest)]);
      const state = await platform.ready(id);
      expect(await platform.deployer.list()).toMatchObject([{ id, phase: 'running', restarts: 0 }]);
      const seen = await askProbe(state.controlUrl);
      expect(seen).toMatchObject({ launch, env: { GREETING: launch.text } });
      expect(seen.heapBytes).toBeLessThanOrEqual(256 * 1024 ** 2);
      expect(changed).toHaveBeenCalled();

      await Promise.all([platform.deployer.remove(id, 20_000), platform.deployer.remove(id, 20_000)]);
      await platform.deployer.remove(id, 0);
      expect(await platform.deployer.list()).toEqual([]);
      await expect(askProbe(state.controlUrl)).rejects.toThrow(NO_ANSWER);
    });

    test('keeps apart ids that differ only in case or punctuation', async () => {
      const platform = await setUp();
      const owners = ['Orders_1', 'orders-1', `../${'long'.repeat(60)}`];
      const ids = await Promise.all(owners.map((owner) => platform.start({ owner }, { owner })));
      for (const id of ids) {
        expect((await askProbe((await platform.ready(id)).controlUrl)).launch).toEqual({ owner: id.owner });
      }
    });

    test('restarts a stage that exits, at the same address, and keeps the earlier log', async () => {
      const platform = await setUp();
      const id = await platform.start({}, { listens: true });
      // A platform may take a moment to route an address to a stage that listens.
      const reachable = () =>
        platform.until(id, ({ controlUrl, attributes }) => controlUrl && askProbe(attributes.url));
      const before = await reachable();
      const { run } = await askProbe(before.attributes.url, '/say?text=before');
      await askProbe(before.controlUrl, '/exit?code=0');
      await platform.until(id, (state) => state.restarts === 1);
      const after = await reachable();
      expect(after.attributes.url).toBe(before.attributes.url);
      expect((await askProbe(after.attributes.url, '/say?text=after')).run).not.toBe(run);
      await expect.poll(() => platform.deployer.logs(id, 3)).toMatch(/^before\nstarted .*\nafter\n$/);
    });

    test('says why a stage cannot start', async () => {
      const platform = await setUp();
      const stated = await platform.start({ label: 'stated' }, { fails: 'Table "orders" is missing.' });
      const thrown = await platform.start({ label: 'thrown' }, { throws: 'no such module' });
      const crashed = (state: WorkloadState) => state.phase === 'crashed';
      expect((await platform.until(stated, crashed)).reason).toMatch(
        /^(CrashLoopBackOff: )?Table "orders" is missing\.$/,
      );
      expect((await platform.until(thrown, crashed)).reason).toContain('no such module');
    });

    test('gives a replacement the address of its predecessor, and another instance its own', async () => {
      const platform = await setUp();
      const old = await platform.ready(await platform.start({}, { listens: true }));
      const next = await platform.ready(await platform.start({ revision: 'b' }, { listens: false }));
      const other = await platform.ready(await platform.start({ index: 1 }, { listens: true }));
      expect(next.attributes.url).toBe(old.attributes.url);
      expect(next.controlUrl).not.toBe(old.controlUrl);
      expect(other.controlUrl).not.toBe(old.controlUrl);
    });

    test('kills a stage that outstays its grace', async () => {
      const platform = await setUp();
      const state = await platform.ready(await platform.start({}, { ignoreSigterm: true }));
      await platform.deployer.remove(state.id, 100);
      await expect(askProbe(state.controlUrl)).rejects.toThrow(NO_ANSWER);
    });

    test('a new deployer adopts a running stage and goes on supervising it', async () => {
      const platform = await setUp();
      const id = await platform.start();
      const { run } = await askProbe((await platform.ready(id)).controlUrl);
      await platform.reopen();
      await platform.start();
      const adopted = await platform.ready(id);
      expect((await askProbe(adopted.controlUrl, '/exit?code=1')).run).toBe(run);
      await platform.until(id, (state) => state.restarts === 1);
      expect((await askProbe((await platform.ready(id)).controlUrl)).run).not.toBe(run);
    });

    test("leaves another installation's workloads alone", async () => {
      const [ours, theirs] = [await setUp(), await setUp()];
      const state = await theirs.ready(await theirs.start());
      expect(await ours.deployer.list()).toEqual([]);
      await ours.deployer.remove(state.id, 0);
      expect(await askProbe(state.controlUrl)).toHaveProperty('run');
    });

    test('follows a log from its last lines until the workload is removed', async () => {
      const platform = await setUp();
      const { id, controlUrl } = await platform.ready(await platform.start());
      await askProbe(controlUrl, '/say?text=one&text=two');
      await expect.poll(() => platform.deployer.logs(id, 1)).toBe('two\n');
      let text = '';
      const following = (async () => {
        for await (const piece of platform.deployer.followLogs(id, 1, new AbortController().signal))
          text += piece;
      })();
      await expect.poll(() => text).toBe('two\n');
      await askProbe(controlUrl, '/say?text=drei-ü');
      await expect.poll(() => text).toBe('two\ndrei-ü\n');
      await platform.deployer.remove(id, 0);
      await following;
    });

    test('runs a task once, and its exit code outlives the deployer', async () => {
      const platform = await setUp();
      const args = ['a b', '$HOME', ''];
      const task = () =>
        platform.start({ kind: 'task' }, { exitCode: 3, exitAfterMs: 500 }, { arguments: args });
      const id = await task();
      await platform.until(id, (state) => state.phase !== 'starting');
      await platform.reopen();
      await platform.until(id, (state) => state.phase === 'exited');
      await platform.reopen();
      await task();
      expect(await platform.until(id, (state) => state.phase === 'exited')).toMatchObject({ exitCode: 3 });
      const starts = (await platform.deployer.logs(id, 100)).match(/^started .*/gm);
      expect(starts).toEqual([expect.stringContaining(JSON.stringify(args))]);
    });

    test('refuses a mistyped property or an unknown URI, and lets other platforms have theirs', async () => {
      const fixture = await start();
      const platform = await deployerHarness(fixture);
      const validate = (properties: Record<string, string>, uri = fixture.probeUri) =>
        platform.deployer.validate({ ...platform.workload().app, uri }, properties, fixture.brokerUrl);
      const refusal = (remedy: string) =>
        expect.objectContaining({ remedy: expect.stringContaining(remedy) });
      expect(() => validate({ memroy: '1g' })).toThrow(refusal('Did you mean memory?'));
      expect(() => validate({ memory: 'lots' })).toThrow(refusal('512m'));
      expect(() => validate({}, 'gopher://apps/probe')).toThrow(
        expect.objectContaining({ name: 'DiagnosticError' }),
      );
      expect(() => validate({ memory: '1Gi', cpu: '1', 'cloudfoundry.buildpack': 'x' })).not.toThrow();
    });
  });
}
