// What processes use, as Linux accounts for it.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = 100;

/** User and system time, of all their threads. */
export function cpuSeconds(pids: number[]): number {
  let ticks = 0;
  for (const pid of pids) {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const afterName = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    ticks += Number(afterName[11]) + Number(afterName[12]);
  }
  return ticks / TICKS_PER_SECOND;
}

/** Of one core, over the coming seconds. */
export async function cpuPercent(pid: number, seconds: number): Promise<number> {
  const before = cpuSeconds([pid]);
  await sleep(seconds * 1000);
  return (100 * (cpuSeconds([pid]) - before)) / seconds;
}

export function residentMegabytes(pid: number, when: 'now' | 'peak' = 'now'): number {
  const line = when === 'now' ? /^VmRSS:\s*(\d+)/m : /^VmHWM:\s*(\d+)/m;
  return Number(line.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}
