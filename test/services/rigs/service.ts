// A service that is one process, which a test can crash and start again.
import { type ProcessOptions, removeDirectory, type RigProcess, startProcess } from './process.ts';

/** A JVM on a busy machine needs minutes. */
const START_TIMEOUT_MS = 600_000;

export interface ServiceRig {
  port: number;
  /** Ends the server as a crash would, keeping its data. */
  halt(): Promise<void>;
  /** Starts it again on the same port. */
  resume(): Promise<void>;
  stop(): Promise<void>;
}

export interface ServiceRecipe extends ProcessOptions {
  port: number;
  /** Removed when the rig stops. */
  directory: string;
  command: string[];
  ready: () => unknown;
}

export async function startService({
  port,
  directory,
  command,
  ready,
  ...options
}: ServiceRecipe): Promise<ServiceRig> {
  let server: RigProcess;
  const resume = () =>
    (server = startProcess(command[0]!, command.slice(1), options)).waitUntil(ready, START_TIMEOUT_MS);
  const halt = () => server.stop('SIGKILL');
  await resume();
  return { port, halt, resume, stop: () => halt().then(() => removeDirectory(directory)) };
}
