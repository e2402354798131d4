// A run that is told to stop ends promptly, whatever its step is doing.
import { setImmediate } from 'node:timers/promises';

/** Time for a step to roll back by itself. */
const GRACE_MS = 1000;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** Gives up on work that takes no notice of the signal, such as a transformer or a server that does not answer. */
export function unlessStopped<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  return new Promise((resolve, reject) => {
    const onStop = () => (timer = setTimeout(() => reject(signal.reason as Error), GRACE_MS));
    if (signal.aborted) onStop();
    signal.addEventListener('abort', onStop);
    void work.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener('abort', onStop);
    });
  });
}

/**
 * For a user's SQLite statement, which blocks the thread and cannot be interrupted. No handler could run
 * meanwhile, so a signal is left to end the process, which the next run takes as a crash.
 */
export async function killable<Result>(block: () => Result, signal: AbortSignal): Promise<Result> {
  // A signal that has come but is not handled yet would vanish with its handler. Two turns have a poll between them.
  await setImmediate();
  await setImmediate();
  signal.throwIfAborted();
  const handlers = STOP_SIGNALS.map((name) => process.rawListeners(name) as (() => void)[]);
  for (const name of STOP_SIGNALS) process.removeAllListeners(name);
  try {
    return block();
  } finally {
    STOP_SIGNALS.forEach((name, at) => handlers[at]!.forEach((handler) => process.on(name, handler)));
  }
}
