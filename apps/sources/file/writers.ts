import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

const ACCESS_MODE = 0o3;

/** Processes come and go while they are listed, and those of other users are closed to us. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Those of the real paths that some process has open for writing, as far as Linux shows. Elsewhere, none. */
export function openForWriting(paths: ReadonlySet<string>): Set<string> {
  const open = new Set<string>();
  const processes = (paths.size > 0 && orNothing(() => readdirSync('/proc'))) || [];
  for (const pid of processes.filter((name) => /^\d+$/.test(name))) {
    for (const fd of orNothing(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const path = orNothing(() => readlinkSync(`/proc/${pid}/fd/${fd}`));
      if (path === undefined || !paths.has(path)) continue;
      const info = orNothing(() => readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'latin1')) ?? '';
      if (parseInt(/flags:\s*(\d+)/.exec(info)?.[1] ?? '0', 8) & ACCESS_MODE) open.add(path);
    }
  }
  return open;
}
