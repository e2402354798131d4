// Runs one step, from its condition to its target.
import type { Step } from '../dsl/workflow/step.ts';
import { nested } from './engine.ts';
import { isUntidyCsv } from './files/csv.ts';
import { isMisledBySample } from './files/typing.ts';
import type { StepRecord } from './log/records.ts';
import type { LogWriter } from './log/writer.ts';
import { problem } from './problem.ts';
import { checkQuality } from './quality.ts';
import type { Session } from './session.ts';
import { type Progress, readSource } from './sources.ts';
import { type BeforeCommit, execute, writeTarget } from './targets.ts';

export interface StepRun {
  step: Step;
  session: Session;
  log: LogWriter;
  jobId: number;
  /** Filled in as the step goes, so that a failure keeps its counts. */
  record: StepRecord;
}

export async function holds(condition: string, { engine, variables }: Session): Promise<boolean> {
  return (await engine.count(`select 1 where ${nested(variables.sql(condition))}`)) > 0;
}

async function transfer(
  run: StepRun,
  progress: Progress,
  beforeCommit: BeforeCommit,
): Promise<{ endsJob: boolean }> {
  const { step, session, record } = run;
  const { engine, project, variables } = session;
  const { tableName, filePath } = step.target.settings;
  let query = await readSource(step, session, progress);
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
    progress.notes.push(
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
    await run.log.setQuality(run.jobId, step.name, checked, engine);
    Object.assign(record, { sourceCount: checked.total, rejectedCount: checked.rejectedCount });
    for (const { column, rule, level, count } of checked.findings) {
      project.options.log.warn(
        `  ${step.name}: ${level} "${rule}" on ${column}: ${count} ${count === 1 ? 'row' : 'rows'}`,
      );
    }
    query = checked.query;
  } else if (/upsert|delete/.test(step.writeMode)) {
    query = await engine.keep(query);
    record.sourceCount = await engine.count(query);
  }
  record.targetCount = await writeTarget(step, query, session, beforeCommit);
  record.sourceCount ??= record.targetCount;
  return { endsJob: false };
}

export async function runStep(run: StepRun): Promise<{ endsJob: boolean }> {
  const { step, session, log, jobId, record } = run;
  const beforeCommit: BeforeCommit = async (targetCount, receipt) => {
    session.signal.throwIfAborted();
    const sourceCount = step.writeMode === 'execute' ? null : (record.sourceCount ?? targetCount);
    await log.changeStep(jobId, step.name, Object.assign(record, { sourceCount, targetCount, receipt }));
  };
  for (const progress: Progress = { thorough: false, notes: [] }; ; progress.notes = []) {
    try {
      if (step.writeMode !== 'execute') return await transfer(run, progress, beforeCommit);
      record.targetCount = await execute(step, session, beforeCommit);
      return { endsJob: false };
    } catch (error) {
      if (!progress.thorough && isMisledBySample(error)) progress.thorough = true;
      else if (!progress.untidy && step.source.type === 'csv' && isUntidyCsv(error)) progress.untidy = true;
      else throw error;
    } finally {
      record.note = progress.notes.join(' ') || null;
      await session.engine.sweep();
    }
  }
}
