// Builds the workload for one attempt at a step. Secrets and values from earlier steps are resolved only here.
import { parseJson, VERBATIM } from '../../../core/json/index.ts';
import type { Workload, WorkloadId } from '../../../deploy/deployer.ts';
import { asLiteral } from '../../../plan/options/placeholders.ts';
import { relax } from '../../../plan/options/names.ts';
import { mapConfigured } from '../../../plan/secrets/places.ts';
import { forSpring, secretNames, secretValues, substituteSecrets } from '../../../plan/secrets/mask.ts';
import {
  encodeReferences,
  type Reference,
  referencesIn,
  replaceReferences,
  type RunField,
  valueOf,
} from '../../../plan/tasks/references.ts';
import type { StepSpec } from '../../../plan/tasks/spec.ts';
import type { TaskLaunch } from '../../../runtime/tasks/launch.ts';
import { requireOpened } from '../../access/sealer.ts';
import type { ServerContext } from '../../context.ts';
import type { Database } from '../../store/tables.ts';
import { hiddenValues } from '../../streams/inspect/redaction.ts';
import { type Run, stepOf } from './runs.ts';
import { prepareAttempt } from '../spring/attempts.ts';
import { taskDatabaseOf } from '../spring/database.ts';
import { BATCH_ENVIRONMENT } from '../spring/job-log.ts';
import { lastEnded } from './state.ts';
import { workflowDefaults } from '../workflow-log.ts';

export const markerOf = ({ state }: Run) => `millrace-report-${state.salt}`;

/** The salt keeps apart the runs of two databases that share a platform. */
export function workloadId({ id, plan, state }: Run, label: string, serial: number | string): WorkloadId {
  return {
    kind: 'task',
    owner: plan.task,
    label,
    revision: `${serial}-${id}-${state.salt.slice(0, 6)}`,
    index: 0,
  };
}

/** An attempt's result, or null. */
export async function resultOf(
  db: Database,
  run: Run,
  serial: number | undefined,
  column: 'result' | 'maskedResult',
) {
  if (serial === undefined) return null;
  const query = db
    .selectFrom('taskOutputs')
    .select(column)
    .where('runId', '=', run.id)
    .where('serial', '=', serial);
  return parseJson((await query.executeTakeFirst())?.[column] ?? 'null', VERBATIM);
}

/** Gives the text that each of the step's references stands for. */
async function passedTo(step: StepSpec, run: Run, attempt: number, { db, sealer }: ServerContext) {
  const { id, plan, state } = run;
  const labels = new Set(
    referencesIn(JSON.stringify(step)).flatMap(({ path }) => (path[0] === 'steps' ? path[1]! : [])),
  );
  const steps = new Map<string, object>();
  for (const label of labels) {
    const visit = lastEnded(state, label);
    steps.set(label, {
      ...visit?.ending,
      result: sealer.open(await resultOf(db, run, visit?.attempts.at(-1)?.serial, 'result')),
    });
  }
  const time = new Date(state.time).toISOString();
  const ofRun: Record<RunField, unknown> = { id, task: plan.task, attempt, time, date: state.date };
  const values = sealer.open(plan.values);
  return (reference: Reference) => {
    const [kind, label = ''] = reference.path;
    if (kind === 'args') return valueOf(reference, values[reference.name], Infinity);
    return kind === 'run' ? valueOf(reference, ofRun, 1) : valueOf(reference, steps.get(label), 2);
  };
}

/** The secret values to redact from the step's log, result and errors. */
export async function secretsOfStep(label: string, run: Run, server: ServerContext): Promise<string[]> {
  const step = server.sealer.open(stepOf(run, label));
  const passed = await passedTo(step, run, 1, server);
  const withValues = mapConfigured(step, (text) =>
    replaceReferences(text, (reference) =>
      asLiteral(passed({ ...reference, fallback: reference.fallback ?? '' })),
    ),
  );
  const password = (step.app.foreign && taskDatabaseOf(server.settings)?.password) || [];
  return [await hiddenValues(withValues, server), server.sealer.open(run.plan.hidden), password].flat();
}

/** A container that is not a Spring app gets its options as arguments. Secret options are only in its environment. */
function optionArguments(
  step: StepSpec,
  passed: (reference: Reference) => string,
  hidden: string[],
): string[] {
  if (!step.app.uri.startsWith('docker:')) return [];
  return Object.entries(step.springProperties ?? {})
    .filter(
      ([name, text]) => secretNames([text]).length + secretValues({ options: { [name]: text } }).length === 0,
    )
    .map(([name, text]) => `--${name}=${replaceReferences(text, passed)}`)
    .filter((argument) => !hidden.some((secret) => argument.includes(secret)));
}

interface AttemptDetails {
  attempt: number;
  /** Of a composed run's step. */
  executionId?: number;
  callback?: TaskLaunch['callback'];
}

export async function workloadOf(
  run: Run,
  id: WorkloadId,
  { attempt, executionId = run.id, callback }: AttemptDetails,
  server: ServerContext,
): Promise<Workload> {
  const step = server.sealer.open(stepOf(run, id.label));

  const stored = await server.secrets.values(secretNames(step));
  const passed = await passedTo(step, run, attempt, server);
  requireOpened([
    step,
    referencesIn(JSON.stringify(step)).map((reference) => passed({ ...reference, fallback: '' })),
  ]);
  const hidden = await secretsOfStep(id.label, run, server);
  const code = Object.entries(step.options).filter(([key]) => step.code.includes(key));
  const data = Object.entries(step.options)
    .filter(([key]) => !step.code.includes(key))
    .map(
      ([key, value]) =>
        [
          key,
          typeof value === 'string' && step.urls?.includes(key) ? encodeReferences(value, passed) : value,
        ] as const,
    );
  const { options, springProperties, deployer } = mapConfigured(
    substituteSecrets({ ...step, options: Object.fromEntries(data) }, (name) => stored.get(name)),
    (text, _name, part) =>
      part === 'deployer'
        ? text
        : replaceReferences(text, (reference) =>
            (part === 'options' ? asLiteral : forSpring)(passed(reference)),
          ),
  );
  const scheduledTime = run.state.scheduled ? new Date(run.state.time).toISOString() : undefined;
  const environment = {
    MILLRACE_TASK: run.plan.task,
    MILLRACE_STEP: step.label,
    MILLRACE_EXECUTION: String(run.id),
    MILLRACE_ATTEMPT: String(attempt),
    ...(scheduledTime && { MILLRACE_SCHEDULED_TIME: scheduledTime }),
  };
  const workload = { id, app: step.app, properties: deployer };
  if (step.app.foreign) {
    const resolved = { ...step, springProperties, deployer };
    const { taskName, properties, added } = await prepareAttempt(run, resolved, executionId, server);
    // Spring reads two spellings of a name as one, and the user's must win.
    const given = new Set(Object.keys(springProperties ?? {}).map(relax));
    const defaults = Object.entries(properties).filter(([name]) => !given.has(relax(name)));
    const restored = added.filter((argument) => !hidden.some((secret) => argument.includes(secret)));
    return {
      ...workload,
      arguments: [...optionArguments(step, passed, hidden), ...step.arguments, ...restored],
      environment: {
        ...environment,
        ...BATCH_ENVIRONMENT,
        SPRING_CLOUD_TASK_NAME: taskName,
        MILLRACE_REPORT: markerOf(run),
        SPRING_APPLICATION_JSON: JSON.stringify({ ...Object.fromEntries(defaults), ...springProperties }),
      },
    };
  }
  const brokerUrl = server.platforms.get(run.platform)?.brokerUrl ?? server.broker.url;
  const texts = code.flatMap(([, text]) => (typeof text === 'string' ? text : []));
  const launch: TaskLaunch = {
    identity: { task: run.plan.task, step: step.label, execution: run.id, attempt, scheduledTime },
    app: step.app,
    options: {
      ...workflowDefaults(step.app.uri, run.platform, server.settings),
      ...options,
      ...Object.fromEntries(code),
    },
    values: Object.fromEntries([
      ...texts.flatMap(referencesIn).map((reference) => [reference.text, passed(reference)] as const),
      ...secretNames(texts).map((name) => [`\${secret:${name}}`, stored.get(name)!] as const),
    ]),
    arguments: step.arguments,
    secrets: hidden,
    broker: step.usesBroker ? { ...server.broker, url: brokerUrl } : undefined,
    marker: markerOf(run),
    callback,
  };
  return { ...workload, launch, environment };
}
