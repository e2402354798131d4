import * as z from 'zod';
import { completions } from '../../client/schemas/completions.ts';
import { completeStream, completeTask } from '../../plan/complete.ts';
import type { ServerContext } from '../context.ts';
import type { Api } from './api.ts';

/** Every proposal repeats the text. */
const MAX_START_LENGTH = 64 * 1024;

const querystring = z.object({
  start: z.string().max(MAX_START_LENGTH).describe('The text so far.'),
  detailLevel: z.coerce.number().int().min(1).optional().describe('Every level gives the same proposals.'),
});

export function completionRoutes(api: Api, { registry }: ServerContext): void {
  for (const [language, complete] of [
    ['stream', completeStream],
    ['task', completeTask],
  ] as const) {
    api.route({
      method: ['GET', 'POST'],
      url: `/completions/${language}`,
      config: { role: 'view' },
      schema: {
        summary: `Proposes how a ${language} definition could go on.`,
        querystring,
        response: { 200: completions },
      },
      handler: async ({ query }) => ({ proposals: complete(query.start, await registry.catalog()) }),
    });
  }
}
