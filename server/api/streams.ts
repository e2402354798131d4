import type { ServerContext } from '../context.ts';
import { startStreams } from '../streams/start.ts';
import type { Api } from './api.ts';
import { runtimeRoutes } from './runtime.ts';
import { messageRoutes } from './streams-messages.ts';
import { definitionRoutes } from './streams-definitions.ts';
import { deploymentRoutes } from './streams-deployments.ts';
import { observationRoutes } from './streams-observation.ts';
import { releaseRoutes } from './streams-releases.ts';

export async function streamRoutes(api: Api, server: ServerContext): Promise<void> {
  const context = await startStreams(server);
  for (const routes of [
    definitionRoutes,
    deploymentRoutes,
    releaseRoutes,
    observationRoutes,
    messageRoutes,
    runtimeRoutes,
  ]) {
    routes(api, context);
  }
}
