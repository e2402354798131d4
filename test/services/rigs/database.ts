// What the rigs of the SQL servers share.
import { chownSync } from 'node:fs';
import {
  freePort,
  type ProcessOptions,
  removeDirectory,
  type RigProcess,
  run,
  startProcess,
  temporaryDirectory,
} from './process.ts';

export interface DatabaseRig {
  port: number;
  /** Of an empty database, with the user and password. */
  url: string;
  /** Creates another empty database, and gives its URL. */
  createDatabase(): Promise<string>;
  stop(): Promise<void>;
  /** Ends the server as a crash would, keeping its data. */
  halt(): Promise<void>;
  /** Starts it again on the same port. */
  resume(): Promise<void>;
}

export interface DatabaseRigOptions {
  /** The address to listen on, such as a container network's gateway. */
  host?: string;
  /** Sets the server up for change capture. */
  logsChanges?: boolean;
}

export const DATABASE_USER = 'millrace';
export const DATABASE_PASSWORD = 'rig-password';

interface Recipe {
  scheme: string;
  /** A database that exists from the start. */
  firstDatabase: string;
  /** The server refuses to run as root. */
  unprivileged?: boolean;
  /** Makes the data directory, and gives the command that serves it, with any query that URLs need. */
  prepare(place: {
    directory: string;
    host: string;
    port: number;
    user: ProcessOptions;
  }): Promise<{ command: string[]; query?: string }>;
  execute(url: string, statement: string): Promise<unknown>;
  crashSignal: NodeJS.Signals;
}

/** Hands the directory to `nobody`, for a server that refuses to run as root. */
export async function unprivileged(directory: string): Promise<ProcessOptions> {
  if (process.getuid?.() !== 0) return { cwd: directory };
  const [uid, gid] = [Number(await run('id', ['-u', 'nobody'])), Number(await run('id', ['-g', 'nobody']))];
  chownSync(directory, uid, gid);
  return { cwd: directory, uid, gid };
}

export async function startDatabase(
  recipe: Recipe,
  { host = '127.0.0.1' }: DatabaseRigOptions,
): Promise<DatabaseRig> {
  const directory = temporaryDirectory(recipe.scheme);
  const port = await freePort();
  const user = recipe.unprivileged ? await unprivileged(directory) : {};
  const { command, query = '' } = await recipe.prepare({ directory, host, port, user });
  const urlOf = (name: string) =>
    `${recipe.scheme}://${DATABASE_USER}:${DATABASE_PASSWORD}@${host}:${port}/${name}${query}`;
  const execute = (statement: string) => recipe.execute(urlOf(recipe.firstDatabase), statement);
  let server: RigProcess;
  let databases = 0;

  async function resume(): Promise<void> {
    server = startProcess(command[0]!, command.slice(1), user);
    await server.waitUntil(() => execute('select 1'));
  }
  async function createDatabase(): Promise<string> {
    const name = `test${++databases}`;
    await execute(`create database ${name}`);
    return urlOf(name);
  }
  const halt = () => server.stop(recipe.crashSignal);

  await resume();
  return {
    port,
    url: await createDatabase(),
    createDatabase,
    halt,
    resume,
    async stop() {
      await halt();
      removeDirectory(directory);
    },
  };
}
