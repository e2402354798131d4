import { setTimeout as sleep } from 'node:timers/promises';
import { startProcess } from '../../test/services/rigs/process.ts';
import { openRemote, type Remote } from '../harness/remote.ts';
import type { Defer } from '../harness/scope.ts';

/** A stage closes its connection before it prints why. */
const LAST_WORDS_MS = 2000;

export const TUNED_JVM = ['-Xmx512m', '-XX:+UseParallelGC'];

export interface PeerStage {
  pid: number;
  remote: Remote;
  kill(this: void): Promise<void>;
}

/** Starts a peer's stage, given the command for a control port, and waits until it has called the harness. */
export async function launchStage(
  defer: Defer,
  name: string,
  command: (control: number) => string[],
): Promise<PeerStage> {
  const remote = await openRemote(defer, name);
  const [program, ...args] = command(remote.port);
  const stage = startProcess(program!, args);
  const kill = () => stage.stop('SIGKILL');
  defer(kill);
  await stage.waitUntil(() => remote.isConnected());
  const ask: Remote['ask'] = (...words) =>
    remote.ask(...words).catch(async (cause: Error) => {
      await sleep(LAST_WORDS_MS);
      throw new Error(`${cause.message} Its log ends:\n${stage.log().slice(-6000)}`);
    });
  return { pid: stage.pid, remote: { ...remote, ask }, kill };
}
