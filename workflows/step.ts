// Runs one step, from its condition to its target.
import { nested } from '../dsl/sql.ts';
import { isKeyed } from '../dsl/workflow/keys.ts';
import type { Step } from '../dsl/workflow/step.ts';
import type { BeforeCommit, ReadState } from './engines/engine.ts';
import type { Job, StepRecord } from './log/records.ts';
import type { LogWriter } from './log/writer.ts';
import { problem } from './problem.ts';
import { checkQuality } from './quality.ts';
import { needsReceipt } from './resume.ts';
import type { Session } from './session.ts';
import { readSource } from './sources.ts';
import { execute, hasCommit, prepareReceipt, writeTarget } from './targets.ts';

export interface StepRun {
  step: Step;
  session: Session;
  log: LogWriter;
  job: Job;
  /** Filled in as the step goes, so that a failure keeps its counts. */
  record: StepRecord;
}

export async function isConditionTrue(condition: string, { engine, variables }: Session): Promise<boolean> {
  return (await engine.count(`select 1 where ${nested(variables.sql(condition))}`)) > 0;
}

async function transfer(
  run: StepRun,
  state: ReadState,
  beforeCommit: BeforeCommit,
): Promise<{ endsJob: boolean }> {
  const { step, session, record } = run;
  const { engine, project, variables } = session;
  const { tableName, filePath } = step.target.settings;
  let query = await readSource(step, session, state);
  if (query && step.skipFollowStepWhenEmpty) query = await engine.keep(query);
  if (!query && !step.skipFollowStepWhenEmpty && step.writeMode === 'overwrite' && (tableName ?? filePath)) {
    const remedy = 'Set skipFollowStepWhenEmpty=true, or declare the columns of the source with schema.';
    throw problem(
      'no-columns',
      'There are no rows, so nothing tells which columns the target should get.',
      remedy,
    );
  }
  if (!query || (step.skipFollowStepWhenEmpty && (await engine.count(query)) === 0)) {
    Object.assign(record, { sourceCount: 0, targetCount: 0 });
    state.notes.push(
      step.skipFollowStepWhenEmpty
        ? 'No rows, so the job ends here.'
        : 'No rows and no columns, so the target is left as it is.',
    );
    return { endsJob: step.skipFollowStepWhenEmpty };
  }
  if (step.quality) {
    const { rules, modules } = project;
    const checked = await checkQuality(query, step.quality, {
      engine,
      rules,
      modules,
      bind: (sql) => variables.sql(sql),
    });
    await run.log.setQuality(run.job.jobId, step.name, checked, engine);
    Object.assign(record, { sourceCount: checked.total, rejectedCount: checked.rejectedCount });
    for (const { column, rule, level, count } of checked.findings) {
      project.options.log.warn(
        `  ${step.name}: ${level} "${rule}" on ${column}: ${count} ${count === 1 ? 'row' : 'rows'}`,
      );
    }
    query = checked.query;
  } else if (isKeyed(step.writeMode)) {
    query = await engine.keep(query);
    record.sourceCount = await engine.count(query);
  }
  record.targetCount = await writeTarget(step, query, session, beforeCommit);
  record.sourceCount ??= record.targetCount;
  return { endsJob: false };
}

export async function runStep(run: StepRun): Promise<{ endsJob: boolean }> {
  const { step, session, log, job, record } = run;
  if (needsReceipt(step, job)) await prepareReceipt(step, session);
  const proofs: Promise<boolean>[] = [];
  const isProven = async () => (await Promise.all(proofs)).every(Boolean);
  const state: ReadState = { thorough: false, notes: [] };
  // A fast read of a file may rest on an assumption that is verified meanwhile. That is safe only for a target whose
  // rows stay invisible until the commit, which waits for the verification.
  if (hasCommit(step) && !step.quality && !step.skipFollowStepWhenEmpty)
    state.assume = (proof) => proofs.push(proof.catch(() => false));
  const beforeCommit: BeforeCommit = async (targetCount, takeReceipt) => {
    if (!(await isProven())) throw new Error('The source is not what its first rows promised.');
    session.signal.throwIfAborted();
    const receipt = takeReceipt && needsReceipt(step, job) ? await takeReceipt() : null;
    const sourceCount = step.writeMode === 'execute' ? null : (record.sourceCount ?? targetCount);
    await log.changeStep(job.jobId, step.name, Object.assign(record, { sourceCount, targetCount, receipt }));
  };
  for (;;) {
    try {
      if (step.writeMode !== 'execute') return await transfer(run, state, beforeCommit);
      record.targetCount = await execute(step, session, beforeCommit);
      return { endsJob: false };
    } catch (error) {
      const wasMisled = !(await isProven());
      session.signal.throwIfAborted();
      if (wasMisled) state.assume = undefined;
      else if (!session.engine.local?.canReadAgain(error, step.source, state)) throw error;
      proofs.length = 0;
      Object.assign(record, { sourceCount: null, rejectedCount: 0 });
    } finally {
      record.note = state.notes.splice(0).join(' ') || null;
      await session.engine.sweep();
    }
  }
}
