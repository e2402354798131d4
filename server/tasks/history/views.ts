// Executions and runs as the API shows them. Nothing here holds a secret.
import { parseJson, VERBATIM } from '../../../core/json/index.ts';
import type * as Api from '../../../client/schemas/tasks.ts';
import { parseTask } from '../../../dsl/task/parse.ts';
import { stepNodes, toGraph } from '../../../plan/tasks/graph.ts';
import type { TaskEvent } from '../../../sdk/task.ts';
import { type Linking, selfLink } from '../../api/http/hal.ts';
import type { ServerContext } from '../../context.ts';
import type { Database } from '../../store/tables.ts';
import { isoTime } from '../context.ts';
import { maskedTarget } from '../callbacks/deliver.ts';
import { type ExecutionRow, findExecution } from './history.ts';
import { loadRun, type Run } from '../runs/runs.ts';
import { withJobs } from '../spring/views.ts';
import type { Visit } from '../runs/state.ts';

const STATUSES = {
  queued: 'UNKNOWN',
  running: 'RUNNING',
  succeeded: 'COMPLETE',
  failed: 'ERROR',
  stopped: 'ERROR',
} as const;

type MaskedLaunch = Pick<
  Api.TaskExecution,
  'arguments' | 'appProperties' | 'deploymentProperties' | 'resourceUrl'
>;

export function thinExecution(request: Linking, row: ExecutionRow): Api.ThinExecution {
  return {
    executionId: row.id,
    parentExecutionId: row.parentId || null,
    taskName: row.taskName,
    state: row.state,
    taskExecutionStatus: STATUSES[row.state],
    exitCode: row.exitCode,
    exitMessage: row.exitMessage,
    errorMessage: row.error,
    createTime: isoTime(row.createdAt)!,
    startTime: isoTime(row.startedAt),
    endTime: isoTime(row.endedAt),
    externalExecutionId: String(row.id),
    platformName: row.platform,
    schemaTarget: 'boot2',
    cause: row.cause,
    scheduleName: row.schedule,
    scheduledTime: isoTime(row.scheduledAt),
    _links: selfLink(request, `/tasks/executions/${row.id}`),
  };
}

export function fullExecution(request: Linking, row: ExecutionRow): Api.TaskExecution {
  return { ...thinExecution(request, row), ...(JSON.parse(row.masked) as MaskedLaunch), jobExecutionIds: [] };
}

/** The run of an execution or of a step. It reads again until the two rows agree on whether the run has ended. */
export async function findRun(db: Database, id: number): Promise<{ execution: ExecutionRow; run: Run }> {
  const { parentId } = await findExecution(db, id);
  for (;;) {
    const run = await loadRun(db, parentId || id);
    const execution = await findExecution(db, parentId || id);
    if (run && (execution.endedAt === null) === !run.state.ending) return { execution, run };
  }
}

function attemptsOf(runId: number, { attempts }: Visit): Api.StepAttempt[] {
  return attempts.map(({ serial, startedAt, ending }, index) => ({
    attempt: index + 1,
    state: ending?.outcome ?? 'running',
    logId: `${runId}.${serial}`,
    startTime: isoTime(startedAt)!,
    endTime: isoTime(ending?.at),
    exitCode: ending?.exitCode ?? null,
    exitMessage: ending?.exitMessage ?? null,
    error: ending?.error ?? null,
  }));
}

function stateOf(visit: Visit | undefined, { state }: Run): Api.RunStep['state'] {
  if (!visit) return state.ending ? 'skipped' : 'pending';
  return visit.ending?.outcome ?? (visit.retryAt === undefined ? 'running' : 'retrying');
}

export async function describeRun(request: Linking, id: number, server: ServerContext): Promise<Api.TaskRun> {
  const { db, sealer } = server;
  const { execution, run } = await findRun(db, id);
  const { plan, state } = run;
  const graph = toGraph(parseTask(plan.masked.definition).sequences);
  const nodes = stepNodes(graph.nodes);
  const outputs = await db
    .selectFrom('taskOutputs')
    .select(['serial', 'maskedResult'])
    .where('runId', '=', run.id)
    .execute();
  const results = new Map(outputs.map(({ serial, maskedResult }) => [serial, maskedResult]));
  const callbacks = await db
    .selectFrom('taskCallbacks')
    .selectAll()
    .where('runId', '=', run.id)
    .orderBy('id')
    .execute();
  const [described] = await withJobs([fullExecution(request, execution)], server);
  return {
    ...described!,
    dslText: plan.masked.definition,
    stopping: run.stop === 1 && !state.ending,
    restartOf: state.restartOf ?? null,
    restartedAs: run.restartedAs,
    graph,
    steps: plan.steps.map(({ label, app }) => {
      const visits = state.visits.filter((visit) => visit.label === label);
      const last = visits.at(-1);
      return {
        label,
        app: app.name,
        nodeId: nodes.get(label)!,
        state: stateOf(last, run),
        reused: last?.reused ?? false,
        executionId: last ? (last.executionId ?? run.id) : null,
        retryTime: isoTime(last?.retryAt),
        result: parseJson(results.get(last?.attempts.at(-1)?.serial ?? 0) ?? 'null', VERBATIM),
        attempts: visits.flatMap((visit) => attemptsOf(run.id, visit)),
      };
    }),
    callbacks: callbacks.map(({ target, state: delivery, attempts, error, log, event: json }) => {
      const { scope, event, step } = JSON.parse(json) as TaskEvent;
      return {
        scope,
        event,
        step,
        target: maskedTarget(sealer.open(target)),
        state: delivery,
        attempts,
        error,
        log,
      };
    }),
  };
}
