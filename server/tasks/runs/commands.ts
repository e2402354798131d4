// Launches, stops, restarts and removes runs. Each command only stores its intent, which the engine then carries
// out.
import type { Launched, LaunchRequest } from '../../../client/schemas/tasks.ts';
import type { ResolvedApp } from '../../../plan/spec.ts';
import type { TaskPlan } from '../../../plan/tasks/spec.ts';
import type { Sealer } from '../../access/sealer.ts';
import { ApiError } from '../../errors.ts';
import type { Catalog } from '../../registry/catalog.ts';
import type { Database } from '../../store/tables.ts';
import { inChunks, type TaskContext } from '../context.ts';
import { restarted } from './decide.ts';
import { findDefinition } from '../definitions/definitions.ts';
import { findExecution, removeLogs, removeRuns } from '../history/history.ts';
import { addCallbacks } from '../callbacks/outbox.ts';
import { planLaunch } from '../definitions/planning.ts';
import { previewLaunch } from '../spring/attempts.ts';
import {
  enqueue,
  freshState,
  launchedWith,
  loadRun,
  newSalt,
  requireRoom,
  stopRuns,
  type Run,
} from './runs.ts';
import type { RunState } from './state.ts';

export async function launch(
  name: string,
  { properties = {}, arguments: given = [], key }: LaunchRequest,
  { by, cause }: { by: string; cause: 'manual' | 'stream' },
  { server, write }: TaskContext,
): Promise<Launched> {
  const request = { properties, arguments: given, argumentsAreData: cause === 'stream' };
  const plan = await planLaunch(await findDefinition(server.db, name), request, server);
  const executionId = await write(async (trx) => {
    const earlier = key === undefined ? undefined : await launchedWith(trx, name, key);
    if (earlier !== undefined) return earlier;
    await requireRoom(trx);
    const id = await enqueue(trx, server, plan, freshState(Date.now()), { cause, key });
    // Launches by a stream are not audited, since they would crowd out what people did. The history has them.
    if (cause === 'stream') return id;
    const data = { executionId: id, ...plan.masked };
    await server.audit(
      { by, action: 'DEPLOY', operation: 'TASK', subject: name, data, platform: plan.platform },
      trx,
    );
    return id;
  });
  // Nobody reads the warnings of a stream's launch.
  const preview = await previewLaunch(cause === 'stream' ? { ...plan, steps: [] } : plan, server);
  return { ...preview, executionId, warnings: [...plan.warnings, ...preview.warnings] };
}

/** A step's id stands for its run. */
export async function stop(
  ids: readonly number[],
  by: string,
  { server, write }: TaskContext,
): Promise<void> {
  await write(async (trx) => {
    for (const executionId of ids) {
      const { id, parentId, taskName, endedAt } = await findExecution(trx, executionId);
      if (endedAt !== null) continue;
      await stopRuns(trx, { id: parentId || id });
      await server.audit(
        { by, action: 'UNDEPLOY', operation: 'TASK', subject: taskName, data: { executionId } },
        trx,
      );
    }
  });
}

async function copyOutputs(trx: Database, from: number, to: number, serials: number[]): Promise<void> {
  for (const chunk of inChunks(serials, 10)) {
    const rows = await trx
      .selectFrom('taskOutputs')
      .selectAll()
      .where('runId', '=', from)
      .where('serial', 'in', chunk)
      .execute();
    for (const row of rows)
      await trx
        .insertInto('taskOutputs')
        .values({ ...row, runId: to })
        .execute();
  }
}

/** The plan with each app as it is registered now. Throws if a step that has yet to run lost its version. */
function withRegisteredApps(
  { id, plan }: Run,
  { visits }: RunState,
  catalog: Catalog,
  sealer: Sealer,
): TaskPlan {
  const steps = plan.steps.map((step) => {
    const { type, name, version, uri } = step.app;
    // An upgrade changes the version of a built-in app.
    const isSame = (app: ResolvedApp) =>
      app.version === version || (uri.startsWith('builtin:') && app.uri === uri);
    const app = catalog.versionsOf({ type, name }).find(isSame);
    if (app && !app.manifest.foreign === !step.app.foreign)
      return { ...step, app: { ...step.app, version: app.version, uri: sealer.uri(app.uri) } };
    if (visits.some(({ label }) => label === step.label)) return step;
    throw new ApiError(409, 'JobRestart', {
      message: `Step "${step.label}" of execution ${id} runs version ${version} of "${name}", which is no longer registered.`,
      remedy: 'Register that version again, or launch the task to run it with the present one.',
    });
  });
  return { ...plan, steps };
}

export async function restart(
  executionId: number,
  by: string,
  { server, write }: TaskContext,
): Promise<Launched> {
  const catalog = await server.registry.catalog();
  return write(async (trx) => {
    const given = await findExecution(trx, executionId);
    const execution = given.parentId ? await findExecution(trx, given.parentId) : given;
    const run = (await loadRun(trx, execution.id))!;
    const { id, plan, platform, concurrencyKey, restartedAs } = run;
    const { ending } = run.state;
    const conflict = (problem: string, remedy: string) =>
      new ApiError(409, 'JobRestart', { message: `Execution ${id} ${problem}.`, remedy });
    if (!ending) throw conflict('has not ended', 'Wait for it, or stop it first.');
    if (ending.outcome === 'succeeded') throw conflict('succeeded', 'Launch the task to run it all again.');
    if (restartedAs) throw conflict(`was restarted as execution ${restartedAs}`, 'Restart that one.');

    await requireRoom(trx);
    const state = restarted(plan, run.state, { salt: newSalt(), restartOf: id });
    const { schedule, scheduledAt } = execution;
    const current = withRegisteredApps(run, state, catalog, server.sealer);
    const next = await enqueue(trx, server, { ...current, platform }, state, {
      cause: 'restart',
      schedule,
      scheduledAt,
      concurrencyKey,
    });
    await copyOutputs(
      trx,
      id,
      next,
      state.visits.flatMap(({ attempts }) => attempts.map(({ serial }) => serial)),
    );
    await trx.updateTable('taskRuns').set({ restartedAs: next }).where('id', '=', id).execute();
    await addCallbacks(trx, run, [
      { event: 'retry', attempt: run.state.attempt, ending: { ...ending, at: Date.now() } },
    ]);
    const data = { executionId: next, restartOf: id };
    await server.audit({ by, action: 'DEPLOY', operation: 'TASK', subject: plan.task, data, platform }, trx);
    return { executionId: next, schemaTarget: 'boot2', warnings: [] };
  });
}

/** Removes the runs' logs, or with `records` all of them. */
export async function remove(
  ids: readonly number[],
  { by, records }: { by: string; records: boolean },
  context: TaskContext,
) {
  await context.write(async (trx) => {
    const runs = new Set<number>();
    for (const id of ids) {
      const { parentId, endedAt, taskName } = await findExecution(trx, id);
      if (parentId && !ids.includes(parentId)) {
        throw new ApiError(400, 'CannotDeleteNonParentTaskExecutions', {
          message: `Execution ${id} is a step of execution ${parentId}.`,
          remedy: 'Remove that one, which takes its steps along.',
        });
      }
      if (endedAt === null)
        throw new ApiError(409, 'TaskExecutionRunning', {
          message: `Execution ${id} has not ended.`,
          remedy: 'Stop it first.',
        });
      if (!parentId) runs.add(id);
      const data = { executionId: id, removed: records ? 'records' : 'logs' };
      await context.server.audit({ by, action: 'DELETE', operation: 'TASK', subject: taskName, data }, trx);
    }
    await (records ? removeRuns : removeLogs)(trx, [...runs]);
  });
}
