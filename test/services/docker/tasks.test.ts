import { chmodSync, rmSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { tasksContract } from '../../contracts/tasks.ts';
import { scratch } from '../../support/cli.ts';
import { startTestServer } from '../../support/server.ts';
import { sh, taskScene } from '../../support/tasks.ts';
import { docker, DOCKER_GATEWAY, startDocker } from '../rigs/docker.ts';
import { millraceImage, nodeLayer } from '../rigs/images.ts';
import { inNamespace } from '../rigs/namespace.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { springTaskJar } from '../rigs/spring.ts';
import { standInMounts } from './stand-ins.ts';

const settings = { platform: 'docker', image: 'rig.test/millrace:1' };
const TOOL = 'rig.test/tool:1';
const JOB = 'rig.test/load:1';
const SCRIPT = `echo "$MILLRACE_STEP got $* and $SPRING_APPLICATION_JSON"; echo "$MILLRACE_REPORT" '{"result": {"rows": 12}, "exitMessage": "LOADED"}'`;

async function startRig() {
  const base = await nodeLayer();
  const tool = {
    tag: TOOL,
    layers: [base],
    config: { User: '1000', Entrypoint: ['sh', '-c', SCRIPT, 'tool'] },
  };
  // `shell` loads none of the installed packages, which take minutes to pack.
  const image = millraceImage(settings.image, base);
  const { copies } = image.layers[1];
  for (const path of Object.keys(copies)) if (path.includes('/node_modules/')) delete copies[path];
  // Java comes from this machine's directories, which the test mounts.
  const links = Object.fromEntries(['bin', 'lib', 'lib64'].map((name) => [`/${name}`, `usr/${name}`]));
  const job = {
    tag: JOB,
    layers: [{ links, shared: ['/tmp'], copies: { '/app.jar': await springTaskJar('boot3') } }],
    config: {
      Entrypoint: ['/usr/bin/java', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-jar', '/app.jar'],
    },
  };
  return startDocker([image, tool, job]);
}

inNamespace(import.meta.url, startRig, () => {
  tasksContract('Docker', () => settings);

  test('any image is a task: it gets options and arguments, and reports through its log', async () => {
    const { client } = await startTestServer(settings);
    await client.apps.register({ type: 'task', name: 'tool', uri: `docker:${TOOL}` });
    const next = sh('next', 'echo ${steps.tool.result.rows}');
    const scene = await taskScene(client, `tool --table=\${run.id} --password=hunter2 'LOADED' -> ${next}`);
    const { steps } = await scene.run({ arguments: ['x'] });
    expect(steps.map(({ result }) => result)).toEqual([{ rows: 12 }, '12']);
    expect(await client.tasks.log(steps[0].attempts[0].logId)).toBe(
      'tool got --table=1 x and {"table":"1","password":"******"}\n',
    );
    await expect.poll(() => docker('ps', '-aq', '--filter', `name=${scene.name}`)).toBe('');
  });

  test('a Spring Batch job in an image restarts at the row where it failed', async () => {
    const database = await startPostgres({ host: DOCKER_GATEWAY });
    onTestFinished(() => database.stop());
    const flags = scratch({ broken: '' });
    chmodSync(flags, 0o755);
    const volumes = [...(await standInMounts()), `${flags}:/flags:ro`];
    const dockerMounts = volumes.map((volume) => `${volume.split(':')[0]}:ro`);
    const { client } = await startTestServer({ ...settings, taskDatabase: database.url, dockerMounts });
    await client.apps.register({ type: 'task', name: 'load', uri: `docker:${JOB}`, bootVersion: '3' });
    const scene = await taskScene(client, 'load --broken=/flags/broken --increment=true', {
      'deployer.load.docker.volumes': volumes.join(),
    });
    const failed = await scene.run();
    expect(failed.errorMessage).toMatch(/Row 7/);

    rmSync(`${flags}/broken`);
    const { executionId } = await client.jobs.restart(failed.jobExecutionIds[0]);
    expect(await scene.ended(executionId)).toMatchObject({ state: 'succeeded', schemaTarget: 'boot3' });
    expect((await client.tasks.log(executionId)).match(/(?<=wrote )\d+/g)).toEqual(['7', '8', '9', '10']);
  });
});
