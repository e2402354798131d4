import { readIfPresent, type InstanceFiles } from './files.ts';
import { tail } from './logs.ts';
import type { Ending } from './process.ts';

const MAX_REASON_LENGTH = 2000;
const LINES_SEARCHED = 60;
const LINES_QUOTED = 3;
/** What Node and the JVM print around an uncaught error. */
const NOISE = /^\s*(at |\d+: 0x|Node\.js v|\^+$|[{}]?$)/;

function endOfLog(log: string): string {
  const lines = tail(log, LINES_SEARCHED)
    .split('\n')
    .filter((line) => !NOISE.test(line));
  const error = lines.findLast((line) => /^(Caused by: |FATAL ERROR|[\w.]*(Error|Exception)\b)/.test(line));
  return (error ?? lines.slice(-LINES_QUOTED).join('\n')).slice(0, MAX_REASON_LENGTH);
}

/** Why a process ended, in words for its user. */
export function reasonFor({ code, signal }: Ending, files: InstanceFiles): string {
  const stated = readIfPresent(files.failure)?.trim();
  if (stated) return stated.slice(0, MAX_REASON_LENGTH);
  const end = endOfLog(files.log);
  if (signal === 'SIGABRT' && end.includes('heap out of memory')) {
    return 'The process ran out of memory. Raise its deployer property "memory".';
  }
  if (signal) return `The process was killed by ${signal}.`;
  const outcome = code === undefined ? 'The process ended.' : `The process exited with code ${code}.`;
  return end ? `${outcome} Its log ends: ${end}` : outcome;
}
