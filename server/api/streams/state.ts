import * as z from 'zod';
import { empty } from '../../../client/hal.ts';
import { rewindRequest, streamRewind } from '../../../client/schemas/rewind.ts';
import { statePage, stateQuery } from '../../../client/schemas/state.ts';
import type { StreamContext } from '../../streams/context.ts';
import { readState } from '../../streams/inspect/state.ts';
import { findStream } from '../../streams/lookup.ts';
import { resetState } from '../../streams/releases/reset-state.ts';
import { rewind } from '../../streams/releases/rewind.ts';
import type { Api } from '../api.ts';
import { byLabel, byName, deploy as config, dryRun } from './common.ts';

/** State holds payloads, so even reading it needs the role `deploy`. */
export function stateRoutes(api: Api, context: StreamContext): void {
  api.get(
    '/streams/state/:name/:label',
    {
      config,
      schema: {
        summary: "Lists the state that a stage's running instances hold.",
        params: byLabel,
        querystring: stateQuery,
        response: { 200: statePage },
      },
    },
    async ({ params, query }) =>
      readState(await findStream(params.name, context), params.label, query, context),
  );

  api.delete(
    '/streams/state/:name/:label',
    {
      config,
      schema: {
        summary: "Deletes a stage's state. The stream must be undeployed.",
        params: byLabel,
        response: { 200: empty },
      },
    },
    async ({ params, caller }, reply) => {
      await resetState(params.name, params.label, { by: caller.name }, context);
      return reply.send();
    },
  );

  api.post(
    '/streams/rewind/:name',
    {
      config,
      schema: {
        summary: 'Has a stage read retained messages again, and resets it and the stages after it.',
        params: byName,
        querystring: z.object({ dryRun }),
        body: rewindRequest,
        response: { 200: streamRewind },
      },
    },
    ({ params, query, body, caller }) =>
      rewind(params.name, body, { by: caller.name, dryRun: query.dryRun }, context),
  );
}
