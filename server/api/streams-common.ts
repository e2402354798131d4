import type { FastifyRequest } from 'fastify';
import * as z from 'zod';
import { flag } from '../../client/hal.ts';
import { ApiError } from '../errors.ts';

export const view = { role: 'view' } as const;
export const deploy = { role: 'deploy' } as const;

export const byName = z.object({ name: z.string() });
export const byLabel = byName.extend({ label: z.string() });
export const dryRun = flag.describe('Change nothing, and answer with what would change.');

/** `DELETE /streams/definitions/$NAME` with the variable unset must not reach every stream. */
export async function refuseEmptyName({ url }: FastifyRequest): Promise<void> {
  if (!url.split('?', 1)[0]?.endsWith('/')) return;
  throw new ApiError(404, 'NoSuchStreamDefinition', {
    message: 'The path ends where the name of a stream should be.',
    remedy: 'Add the name. To mean every stream, leave out the last slash.',
  });
}
