import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { startTestServer } from '../../support/server.ts';
import { taskScene } from '../../support/tasks.ts';
import { mavenJar } from '../rigs/maven.ts';

test(
  "a Spring Batch job's status decides the run's, though its JVM exits with 0",
  { timeout: 600_000 },
  async () => {
    const jar = await mavenJar('spring-batch', join(import.meta.dirname, 'batch'), ['plain']);
    const { client } = await startTestServer();
    await client.apps.register({ type: 'task', name: 'batch', uri: pathToFileURL(jar).href });
    const scene = await taskScene(client, 'batch --logging.level.root=warn', {
      'deployer.batch.local.java-opts': '-XX:TieredStopAtLevel=1',
    });
    const [good, bad] = await Promise.all([
      scene.run(),
      scene.run({ arguments: ['--batch.fail=true', 'day=monday'] }),
    ]);
    expect(good).toMatchObject({ state: 'succeeded', exitCode: 0 });
    expect(bad).toMatchObject({ state: 'failed', exitCode: 1, taskExecutionStatus: 'ERROR' });
    expect(bad.errorMessage).toMatch(/job "load" ended as FAILED.*Row 7 has no price/);
  },
);
