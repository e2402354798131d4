import { createHash } from 'node:crypto';
import type { WorkloadId } from './deployer.ts';

/** Leaves room for a suffix within the 63 characters of a DNS label. */
const READABLE_LENGTH = 40;

/** A name that is legal for a directory, a container and a pod, and differs for ids that differ in any way. */
export function resourceName({ kind, owner, label, revision, index }: WorkloadId): string {
  const readable = `${owner}-${label}-${index}`
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^(?![a-z])-?/, `${kind}-`)
    .slice(0, READABLE_LENGTH)
    .replace(/-$/, '');
  const digest = createHash('sha256').update(JSON.stringify([kind, owner, label, revision, index]));
  return `${readable}-${digest.digest('hex').slice(0, 12)}`;
}
