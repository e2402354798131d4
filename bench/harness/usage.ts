// What processes use, as Linux accounts for it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = 100;

/** Adds the user time, at this place after the name in `/proc/PID/stat`, to the system time that follows it. */
function secondsAt(place: number, pid: number | string): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const afterName = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return (Number(afterName[place]) + Number(afterName[place + 1])) / TICKS_PER_SECOND;
}

/** User and system time, of all their threads. */
export const cpuSeconds = (pids: number[]): number =>
  pids.reduce((total, pid) => total + secondsAt(11, pid), 0);

/** The part of that which a JVM's just-in-time compiler used. A job that runs for long stops paying it. */
export function javaCompilerSeconds(pids: number[]): number {
  const threads = pids.flatMap((pid) => readdirSync(`/proc/${pid}/task`).map((id) => `${pid}/task/${id}`));
  return threads.filter(isCompiler).reduce((total, thread) => total + secondsAt(11, thread), 0);
}

function isCompiler(thread: string): boolean {
  try {
    return /^C[12] Compiler/.test(readFileSync(`/proc/${thread}/comm`, 'utf8'));
  } catch {
    // It has ended since it was listed.
    return false;
  }
}

/** User and system time of this process's children that have ended. */
export const childrenCpuSeconds = (): number => secondsAt(13, process.pid);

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

export const peakMegabytes = (pids: number[]) =>
  pids.reduce((total, pid) => total + residentMegabytes(pid, 'peak'), 0);

/** Sets a process's peak back to its resident size of now. */
export const resetPeak = (pid: number) => writeFileSync(`/proc/${pid}/clear_refs`, '5');
