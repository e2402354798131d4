// The built server as a process of its own, so that it can be killed.
import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createClient } from '../../client/index.ts';
import { instanceFiles, readRecord } from '../../deploy/local/files.ts';
import { isAlive, type ProcessIdentity } from '../../deploy/local/identity.ts';
import type { StoredWorkload } from '../../deploy/local/instance.ts';
import { freePort, type RigProcess, startProcess } from '../services/rigs/process.ts';

export const CLI = resolve('dist/cli/main.js');
const TOKEN = 'token-of-the-fault-tests-0123456789';

/** Does nothing to a process that has ended, whose pid may be another's by now. */
export function signal(identity: ProcessIdentity, name: NodeJS.Signals): void {
  try {
    if (isAlive(identity)) process.kill(identity.pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

/** Read from the data directory, since the server or its database may be down. */
function livingStages(dataDir: string) {
  const root = join(dataDir, 'instances');
  return readdirSync(root).flatMap((name) => {
    const files = instanceFiles(join(root, name));
    const id = readRecord<StoredWorkload>(files.workload)?.workload.id;
    const identity = readRecord<{ identity: ProcessIdentity }>(files.run)?.identity;
    if (!id || !identity || !isAlive(identity)) return [];
    return { name: `${id.owner}.${id.label}-${id.index}`, identity, log: files.log, run: files.run };
  });
}

export function killStagesIn(dataDir: string): void {
  for (const { identity } of livingStages(dataDir)) signal(identity, 'SIGKILL');
}

/** `env` holds its settings, as `MILLRACE_*` variables. */
export async function startKillableServer(dataDir: string, env: NodeJS.ProcessEnv = {}) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const lives: RigProcess[] = [];
  const stages = () => livingStages(dataDir).sort((a, b) => a.name.localeCompare(b.name));
  const halt = () => lives.at(-1)!.stop('SIGKILL');
  const killStages = () => killStagesIn(dataDir);

  async function resume(): Promise<void> {
    const args = [CLI, 'server', '--port', String(port), '--data-dir', dataDir];
    lives.push(startProcess(process.execPath, args, { env: { ...env, MILLRACE_TOKEN: TOKEN } }));
    await lives.at(-1)!.waitUntil(async () => (await fetch(`${url}/health`)).ok);
  }

  await resume();
  return {
    port,
    client: createClient({ url, token: TOKEN }),
    stages,
    killStages,
    /** SIGKILL. Its stages run on. */
    halt,
    resume,
    log: () => lives.map((life) => life.log()).join('\n'),
    stop: () => halt().then(killStages),
  };
}
