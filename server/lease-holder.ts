import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { currentBoot } from '../deploy/local/identity.ts';
import { credentialFile } from './data-dir.ts';

/**
 * Names a server to its lease. Only one process at a time locks a data directory on a running machine, so one
 * that finds this name in the lease knows that its holder is dead, and need not wait the lease out.
 */
export function leaseHolder(dataDir: string): string {
  const place = [credentialFile(dataDir, 'server-id'), dataDir, hostname(), currentBoot()];
  return createHash('sha256').update(JSON.stringify(place)).digest('hex');
}
