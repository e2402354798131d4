// Stops and restarts Spring Batch jobs.
import type { Launched } from '../../../client/schemas/tasks.ts';
import type { ServerContext } from '../../context.ts';
import { ApiError } from '../../errors.ts';
import type { TaskContext } from '../context.ts';
import { restart } from '../runs/commands.ts';
import { loadRun, stepOf } from '../runs/runs.ts';
import type { TaskDatabase } from './database.ts';
import { RUNNING } from './executions.ts';
import { isRunning, isUnfinished, type Job } from './jobs.ts';
import { restartArguments } from './restart.ts';
import { prefixes } from './tables.ts';
import { originOf } from './views.ts';

const LAUNCH_AGAIN = "Launch the task with the job's parameters as arguments, which resumes the job too.";

/** Spring Batch notices the new version after its current chunk, and ends the job there. */
export async function stopJob(database: TaskDatabase, job: Job, by: string, server: ServerContext) {
  const { id, name, target, status } = job;
  const origin = await originOf(job, server);
  const changed =
    !origin?.execution.endedAt &&
    (await database.run(
      `update ${prefixes(target).BATCH}JOB_EXECUTION set STATUS = 'STOPPING', VERSION = VERSION + 1
       where JOB_EXECUTION_ID = ? and STATUS in ${RUNNING}`,
      id,
    ));
  if (!changed)
    throw new ApiError(409, 'JobExecutionNotRunning', {
      message: `Job execution ${id} is not running.`,
      remedy: `Its status is ${status}. See \`millrace job execution display ${id}\`.`,
    });
  const subject = origin?.execution.taskName ?? name;
  await server.audit({ by, action: 'UNDEPLOY', operation: 'TASK', subject, data: { jobExecutionId: id } });
}

/** Restarts the run that the job was part of. Its next attempt resumes the job. */
export async function restartJob(job: Job, by: string, context: TaskContext): Promise<Launched> {
  const { server } = context;
  const refusal = (problem: string, remedy: string) =>
    new ApiError(409, 'JobNotRestartable', { message: `Job execution ${job.id} ${problem}.`, remedy });
  if (!isUnfinished(job.status) && !isRunning(job.status))
    throw refusal(`is ${job.status}`, 'Launch the task with other parameters to run the job again.');
  if (!job.isLatest)
    throw refusal('was restarted already', 'See its later executions in `millrace job execution list`.');
  const origin = await originOf(job, server);
  if (!origin) throw refusal("belongs to no execution in this server's history", LAUNCH_AGAIN);
  if (!origin.execution.endedAt)
    throw refusal('has a task that still runs', 'Wait for it, or stop it first.');
  const [lost] = restartArguments(job, server.sealer.open(stepOf(origin.run, origin.label)).arguments).lost;
  if (lost !== undefined)
    throw refusal(
      `has the parameter "${lost}", which cannot be given as an argument`,
      'If the app sets it to the same value again, use `millrace task restart`.',
    );

  // An earlier restart may have failed before it came to the job.
  let { run } = origin;
  while (run.restartedAs) {
    const next = await loadRun(server.db, run.restartedAs);
    if (!next) throw refusal('has a restart that was removed from the history', LAUNCH_AGAIN);
    run = next;
  }
  if (run.state.ending?.outcome === 'succeeded')
    throw refusal(`is part of execution ${run.id}, which went on and succeeded`, LAUNCH_AGAIN);
  return { ...(await restart(run.id, by, context)), schemaTarget: job.target };
}
