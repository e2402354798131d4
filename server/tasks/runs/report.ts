// Reads an attempt's log: the report line with its result, and the redacted text that is stored.
import * as z from 'zod';
import { oversizeResult } from '../../../sdk/kit/tasks/index.ts';
import { parseJson, VERBATIM, stringifyJson } from '../../../core/json/index.ts';
import type { WorkloadState } from '../../../deploy/deployer.ts';
import { MAIL_ADDRESS } from '../../../dsl/workflow/notify.ts';
import { maskValue } from '../../../plan/secrets/mask.ts';
import { redactor } from '../../../core/secrets.ts';
import { MAX_MESSAGE_LENGTH, type TaskReport } from '../../../runtime/tasks/launch.ts';
import type { ServerContext } from '../../context.ts';
import type { Tables } from '../../store/tables.ts';
import { storable } from '../context.ts';
import { EXIT_CODES, type Observation } from './decide.ts';
import { type Run, stepOf } from './runs.ts';
import type { Recorded } from '../spring/attempts.ts';
import { batchFailure, missingDatasource } from '../spring/job-log.ts';
import { secretsOfStep, markerOf } from './workload.ts';

export const LOG_LINES = 10_000;
const MAX_LOG_LENGTH = 1024 * 1024;
const CUT = '[Earlier lines were not kept.]\n';

export type Output = Pick<Tables['taskOutputs'], 'log' | 'result' | 'maskedResult'> &
  Pick<TaskReport, 'notify'>;

const reportSchema = z.strictObject({
  result: z.unknown().optional(),
  exitMessage: z.string().optional(),
  error: z.string().optional(),
  permanent: z.boolean().optional(),
  notify: z.partialRecord(z.enum(['success', 'failure']), z.array(z.string().regex(MAIL_ADDRESS))).optional(),
});

function parseReport(text: string): TaskReport | undefined {
  try {
    return reportSchema.parse(parseJson(text, VERBATIM));
  } catch {
    return undefined;
  }
}

/** The last valid report in the log. A shell that traces its commands also prints a garbled copy. */
function reportIn(log: string, line: RegExp): { report?: TaskReport; problem?: string } {
  const texts = [...log.matchAll(line)].map(([, text = '']) => text);
  const report = texts.map(parseReport).findLast(Boolean);
  if (report) return { report, problem: oversizeResult(report.result) };
  const problem = 'Its report is not one line of JSON such as {"result": 1, "exitMessage": "DONE"}.';
  return texts.length > 0 ? { problem } : {};
}

/** Reads the log of one step's workloads. */
export async function logReader(run: Run, label: string, server: ServerContext) {
  const redact = redactor(await secretsOfStep(label, run, server));
  const reportLine = new RegExp(`${markerOf(run)} ([^\\r\\n]*)\\n?`, 'g');
  const clean = (text: string) => storable(redact(text.replace(reportLine, '')))!;
  const brief = (text: string | undefined) => (text ? clean(text).slice(0, MAX_MESSAGE_LENGTH) : undefined);

  function readableLog(log: string): string {
    const text = clean(log);
    const kept = text.slice(-MAX_LOG_LENGTH);
    return kept.length < text.length || log.split('\n', LOG_LINES + 1).length > LOG_LINES ? CUT + kept : kept;
  }

  function ended(log: string, state: Pick<WorkloadState, 'exitCode' | 'reason'>, recorded: Recorded = {}) {
    const { report = {}, problem } = reportIn(log, reportLine);
    const { foreign } = stepOf(run, label).app;
    const failedJob = recorded.failure ?? (foreign ? batchFailure(log) : undefined);
    const exitCode = (state.exitCode ?? EXIT_CODES.unknown) || (problem || failedJob ? 1 : 0);
    const reason =
      report.error ??
      failedJob ??
      (foreign ? missingDatasource(log, server.settings) : undefined) ??
      (state.exitCode === 0 ? problem : state.reason) ??
      `It exited with code ${exitCode}.`;
    const observation: Observation = {
      kind: 'ended',
      exitCode,
      exitMessage: brief(report.exitMessage ?? recorded.exitMessage),
      error: exitCode === 0 ? undefined : brief(reason),
      permanent: report.permanent ?? (state.exitCode === 0 && problem !== undefined),
    };
    const result = problem ? null : (report.result ?? null);
    /** A whole number past 2^53 may be a token or a card number, so it is checked as text is. */
    const mask = (value: unknown, key: string) => {
      if (typeof value !== 'string' && typeof value !== 'bigint') return value;
      const masked = maskValue(key, redact(String(value)));
      return masked === String(value) ? value : masked;
    };
    const seal = (value: unknown, key: string) =>
      mask(value, key) === value ? value : server.sealer.text(String(value));
    const output: Output = {
      log: readableLog(log),
      result: stringifyJson(result, { replace: seal }),
      maskedResult: stringifyJson(result, { replace: mask }),
      notify: report.notify,
    };
    return { observation, output };
  }

  /** The output of an attempt that was stopped or timed out. */
  function halted(log: string): Output {
    return {
      log: readableLog(log),
      result: null,
      maskedResult: null,
      notify: reportIn(log, reportLine).report?.notify,
    };
  }

  return { readableLog, brief, ended, halted };
}
