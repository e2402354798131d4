// Why a workload ended, in words for its user.
export const MAX_REASON_LENGTH = 2000;
/** How much of a log `endOfLog` should be given. */
export const LINES_SEARCHED = 60;
export const OUT_OF_MEMORY = 'The process ran out of memory. Raise its deployer property "memory".';

const LINES_QUOTED = 3;
/** What Node and the JVM print around an uncaught error. */
const NOISE = /^\s*(at |\d+: 0x|Node\.js v|\^+$|[{}]?$)/;

/** The last error in a log's last lines, or else the very last of them. */
export function endOfLog(text: string): string {
  const lines = text.split('\n').filter((line) => !NOISE.test(line));
  const error = lines.findLast((line) => /^(Caused by: |FATAL ERROR|[\w.]*(Error|Exception)\b)/.test(line));
  return (error ?? lines.slice(-LINES_QUOTED).join('\n')).slice(0, MAX_REASON_LENGTH);
}

export function exitReason(code: number | undefined, end: string): string {
  if (end.includes('heap out of memory')) return OUT_OF_MEMORY;
  const outcome = code === undefined ? 'The process ended.' : `The process exited with code ${code}.`;
  return end ? `${outcome} Its log ends: ${end}` : outcome;
}
