// Clears up after a run: stages outlive their server, and a mount outlives everything.
import { execFileSync } from 'node:child_process';
import { rmdirSync } from 'node:fs';
import { killStagesIn } from '../server.ts';

const [mount, dataDir] = process.argv.slice(2) as [string, string];
try {
  killStagesIn(dataDir);
} finally {
  execFileSync('umount', ['--lazy', mount]);
  rmdirSync(mount);
}
