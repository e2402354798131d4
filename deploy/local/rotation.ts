// A process holds its log open, so the log is rotated by copying it and emptying it.
import { copyFileSync, renameSync, rmSync, statSync, truncateSync, watch } from 'node:fs';

export const previousLog = (log: string) => `${log}.1`;
/** Exists only during a rotation. */
export const rotatingLog = (log: string) => `${log}.rotating`;

const CHECK_DELAY_MS = 500;

/** Loses nothing when it runs on the thread that writes the log, or while nothing does. */
export function rotateIfLarge(log: string, maxBytes: number): void {
  try {
    if (statSync(log).size <= maxBytes) return;
    copyFileSync(log, rotatingLog(log));
    truncateSync(log);
    renameSync(rotatingLog(log), previousLog(log));
  } catch {
    // No log yet, or no room for the copy. Neither should end the process, and the next write tries again.
  } finally {
    rmSync(rotatingLog(log), { force: true });
  }
}

/**
 * Calls back once, shortly after the path next changes, and holds no process open. Where the system has no
 * watch to spare, it calls back after the delay regardless. Returns a function that cancels it.
 */
export function afterChange(path: string, delayMs: number, callback: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let watcher: ReturnType<typeof watch> | undefined;
  const changed = () => {
    watcher?.close();
    timer ??= setTimeout(callback, delayMs).unref();
  };
  try {
    watcher = watch(path, { persistent: false }, changed).on('error', changed);
  } catch {
    changed();
  }
  return () => {
    watcher?.close();
    clearTimeout(timer);
  };
}

/** Returns a function that stops it. A quiet log costs nothing, and a busy one two checks a second. */
export function keepLogBounded(log: string, maxBytes: number): () => void {
  let cancel: () => void;
  const check = () => {
    cancel = afterChange(log, CHECK_DELAY_MS, check);
    rotateIfLarge(log, maxBytes);
  };
  check();
  return () => cancel();
}
