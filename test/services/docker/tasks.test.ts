import { expect, test } from 'vitest';
import { tasksContract } from '../../contracts/tasks.ts';
import { startTestServer } from '../../support/server.ts';
import { sh, taskScene } from '../../support/tasks.ts';
import { docker, startDocker } from '../rigs/docker.ts';
import { millraceImage, nodeLayer } from '../rigs/images.ts';
import { inNamespace } from '../rigs/namespace.ts';

const settings = { platform: 'docker', image: 'rig.test/millrace:1' };
const TOOL = 'rig.test/tool:1';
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
  return startDocker([image, tool]);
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
});
