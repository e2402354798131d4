// A queue's message is acknowledged once an aggregator or a window holds it. So behind a queue, those stages commit
// to a changelog on disk, which the next run takes over if this one is killed.
import { hash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Binder } from '../../binders/binder.ts';
import { openBinder } from '../../binders/open.ts';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import { stringifyJson } from '../../core/json/index.ts';
import type { StageSpec } from '../../plan/spec.ts';
import type { StreamApp } from '../../sdk/define.ts';
import { tryLockFile } from '../../sdk/kit/files/file-lock.ts';

export const STATE_DIRECTORY = '.millrace-run';
const LOCK = 'lock';

interface ConfiguredStage {
  app: StreamApp;
  options: Record<string, unknown>;
  spec: StageSpec;
}

/** Sources that lose nothing when the process dies, since they leave their origin as it is. */
export const REPEATABLE_SOURCES = new Set(['file', 'stdin', 'time', 'load-generator']);

/** Whether a new run reads all that the last one did. Kept state would then count it twice. */
function readsAgain({ app: { name }, options }: ConfiguredStage): boolean {
  if (name === 's3' || name === 'sftp') return !options.deleteRemoteFiles;
  if (name === 'mongodb') return !options.update && !options.updateExpression;
  if (name === 'jdbc') return !options.update && !/^\s*call\b|\breturning\b/i.test(String(options.query));
  return REPEATABLE_SOURCES.has(name);
}

/** The state of one stage, in a directory that this run has locked. */
export interface KeptState {
  changelogs: Pick<Binder, 'openChangelog' | 'readChangelog' | 'removeChangelog'>;
  /** It was left by an earlier run. */
  isResumed: boolean;
  /** Without `isEmpty`, the state stays for the next run. */
  close(isEmpty: boolean): Promise<void>;
}

/** Undefined if another run has it, or has just removed it. */
async function lock(directory: string): Promise<(() => void) | undefined> {
  const path = join(directory, LOCK);
  const release = await tryLockFile(path).catch((error: unknown) => {
    if (existsSync(directory)) throw error;
  });
  if (release && existsSync(path)) return release;
  release?.();
  return undefined;
}

/** Several runs of one pipeline may share a queue, so each takes a directory that no live run has. */
async function claim(root: string, prefix: string, warn: (text: string) => void) {
  for (const name of existsSync(root) ? readdirSync(root) : []) {
    const directory = join(root, name);
    const release = name.startsWith(prefix) && (await lock(directory));
    if (!release) continue;
    warn(`Going on with the messages that an earlier run left in ${directory}.`);
    return { directory, release, isResumed: true };
  }
  for (;;) {
    const directory = join(root, prefix + randomBytes(4).toString('hex'));
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const release = await lock(directory);
    if (release) return { directory, release, isResumed: false };
  }
}

async function open(root: string, prefix: string, warn: (text: string) => void): Promise<KeptState> {
  const { directory, release, isResumed } = await claim(root, prefix, warn);
  const binder = await openBinder({ url: `embedded:${directory}`, provision: true, clientId: 'run' });
  return {
    isResumed,
    changelogs: {
      openChangelog: (name) => binder.openChangelog(name),
      readChangelog: (name, from) => binder.readChangelog(name, from),
      removeChangelog: (name) => binder.removeChangelog(name),
    },
    async close(isEmpty) {
      await binder.close();
      if (isEmpty) rmSync(directory, { recursive: true });
      release();
      try {
        rmdirSync(root);
      } catch {
        // It holds other state.
      }
    },
  };
}

async function warnOfOthers(root: string, warn: (text: string) => void): Promise<void> {
  for (const name of readdirSync(root)) {
    const directory = join(root, name);
    const release = existsSync(join(directory, LOCK)) && (await lock(directory));
    if (!release) continue;
    release();
    warn(
      `${directory} may hold messages of a run that was killed. Start that run again, with the same options for its source and this stage, or delete the directory.`,
    );
  }
}

/** For each stage, its state on disk if it needs that. */
export async function keepStates(
  stages: readonly ConfiguredStage[],
  directory: string,
  warn: (text: string) => void,
): Promise<(KeptState | undefined)[]> {
  const sources = stages.filter(({ spec }) => !spec.input);
  const holdsMessages = ({ app }: ConfiguredStage) => app.key !== undefined && !app.disposableState;
  if (sources.every(readsAgain) || !stages.some(holdsMessages)) return [];
  const root = resolve(directory);
  const kept: (KeptState | undefined)[] = [];
  try {
    for (const stage of stages) {
      const { stream, label } = stage.spec;
      // The sink's options are left out, so that a mistake in them can be mended.
      const identity = stringifyJson([
        stream,
        [...sources, stage].map(({ app, options }) => [app.name, options]),
      ]);
      const prefix = `${encodeURIComponent(label)}-${hash('sha256', identity).slice(0, 12)}-`;
      kept.push(holdsMessages(stage) ? await open(root, prefix, warn) : undefined);
    }
    await warnOfOthers(root, warn);
    return kept;
  } catch (cause) {
    for (const state of kept) await state?.close(false);
    const message = `The messages that "${stages.find(holdsMessages)!.spec.label}" holds must outlast a crash, but cannot be kept in ${root}: ${describeError(cause)}.`;
    const remedy = 'Name a directory that can be written with --state-dir.';
    throw new DiagnosticError({ code: 'cannot-run', message, remedy }, { cause });
  }
}
