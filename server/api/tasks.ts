import type { ServerContext } from '../context.ts';
import { startTasks } from '../tasks/start.ts';
import type { Api } from './api.ts';
import { applyRoutes } from './tasks-apply.ts';
import { definitionRoutes } from './tasks-definitions.ts';
import { historyRoutes } from './tasks-history.ts';
import { runRoutes } from './tasks-runs.ts';
import { scheduleRoutes } from './tasks-schedules.ts';
import { toolRoutes } from './tasks-tools.ts';

export function taskRoutes(api: Api, server: ServerContext): void {
  const context = startTasks(server);
  for (const routes of [definitionRoutes, applyRoutes, runRoutes, historyRoutes, scheduleRoutes, toolRoutes])
    routes(api, context);
}
