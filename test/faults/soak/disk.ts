// A small file system in memory, which can be filled. Mounting it needs root.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { run } from '../../services/rigs/process.ts';
import { FORM } from './form.ts';

const TOP_UP_MS = 20;
/** Each stateful instance's changelog and each link may reach about 50 MB, write-ahead log included, and stay there. */
const SIZE = FORM.isLong ? '1500m' : '600m';
const SWEEP = fileURLToPath(new URL('sweep.ts', import.meta.url));

export async function mountDisk() {
  const path = mkdtempSync(join(tmpdir(), 'millrace-disk-'));
  await run('mount', ['-t', 'tmpfs', '-o', `size=${SIZE}`, 'millrace-faults', path]);
  const dataDir = join(path, 'data');
  // The pipe closes however this process ends, so Ctrl-C leaves no stages and no mount.
  const script = 'read _; exec "$0" --import tsx "$@"';
  const sweeper = spawn('sh', ['-c', script, process.execPath, SWEEP, path, dataDir], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  onTestFinished(async () => {
    sweeper.stdin.end();
    await once(sweeper, 'exit');
  });
  const filler = join(path, 'filler');
  const block = Buffer.alloc(1024 * 1024);

  function fill(): void {
    try {
      for (;;) appendFileSync(filler, block);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
    }
  }

  return {
    dataDir,
    /** Also takes whatever is freed meanwhile. */
    async fullDuring(action: () => Promise<unknown>): Promise<void> {
      fill();
      const topUp = setInterval(fill, TOP_UP_MS);
      await action().finally(() => clearInterval(topUp));
      rmSync(filler);
    },
  };
}
