// What the local deployer keeps on disk. It is all that a later server knows of the workloads.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DiagnosticError } from '../../dsl/diagnostic.ts';
import { CONTROL_PORT_FILE, FAILURE_FILE } from '../../sdk/control.ts';

const FORMAT = 1;

export function instanceFiles(directory: string) {
  const work = join(directory, 'work');
  return {
    directory,
    /** Written last and removed first: a directory without it is not an instance. */
    workload: join(directory, 'workload.json'),
    launch: join(directory, 'launch.json'),
    run: join(directory, 'run.json'),
    log: join(directory, 'output.log'),
    taskStarted: join(directory, 'started'),
    taskExit: join(directory, 'exit-code'),
    work,
    controlPort: join(work, CONTROL_PORT_FILE),
    failure: join(work, FAILURE_FILE),
  };
}

export type InstanceFiles = ReturnType<typeof instanceFiles>;

export function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/** All or nothing, durable, and for this user's eyes only. */
export function writePrivately(path: string, value: object): void {
  writeFileSync(`${path}.new`, JSON.stringify(value), { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

export function writeRecord(path: string, value: object): void {
  writePrivately(path, { format: FORMAT, value });
}

export function readRecord<T>(path: string): T | undefined {
  const text = readIfPresent(path);
  if (text === undefined) return undefined;
  let record: { format: number; value: T };
  try {
    record = JSON.parse(text);
  } catch {
    // The parser's own message would quote the file, which may hold secrets.
    throw new DiagnosticError({
      code: 'damaged-data',
      message: `${path} is damaged.`,
      remedy: 'Stop the process that it belongs to, if any, and delete the file.',
    });
  }
  if (record.format === FORMAT) return record.value;
  throw new DiagnosticError({
    code: 'newer-data',
    message: `${path} has format ${record.format}, and this version of Millrace reads format ${FORMAT}.`,
    remedy: 'Upgrade Millrace, or use another data directory.',
  });
}
