import { endOfLog, exitReason, LINES_SEARCHED, MAX_REASON_LENGTH, OUT_OF_MEMORY } from '../reason.ts';
import { readIfPresent, type InstanceFiles } from './files.ts';
import { tail } from './logs.ts';
import type { Ending } from './process.ts';

/** Why a process ended, in words for its user. */
export function reasonFor({ code, signal }: Ending, files: InstanceFiles): string {
  const stated = readIfPresent(files.failure)?.trim();
  if (stated) return stated.slice(0, MAX_REASON_LENGTH);
  const reason = exitReason(code, endOfLog(tail(files.log, LINES_SEARCHED)));
  if (!signal || (signal === 'SIGABRT' && reason === OUT_OF_MEMORY)) return reason;
  return `The process was killed by ${signal}.`;
}
