// `step.<label>.*` and `run.*`: retries, time limits, concurrency and callbacks.
import { suggest } from '../../core/diagnostic.ts';
import { MAIL_ADDRESS } from '../../dsl/workflow/notify.ts';
import type { OptionSchema } from '../manifest.ts';
import { relax } from '../options/names.ts';
import { checking, refuse, type Setting } from '../setting.ts';
import type { CallbackTargets, RunPolicy, StepPolicy } from './spec.ts';
import { readScalar } from '../options/values.ts';

const MAX_DURATION_MS = 366 * 86_400_000;
const duration = { type: 'number', syntax: 'duration', minimum: 0, maximum: MAX_DURATION_MS } as const;
const count = { type: 'integer', minimum: 1, maximum: 10_000 } as const;
const SHARED = { timeout: duration, 'on-success': {}, 'on-failure': {}, 'on-retry': {} };
const STEP_SETTINGS = {
  retries: { type: 'integer', minimum: 0, maximum: 1000 },
  'retry-delay': duration,
  'retry-multiplier': { type: 'number', minimum: 1, maximum: 100 },
  'retry-max-delay': duration,
  'task-database': { type: 'boolean' },
  ...SHARED,
} satisfies Record<string, OptionSchema>;
const RUN_SETTINGS = { 'max-concurrent': count, 'max-parallel': count, ...SHARED };

const NEXT_TARGET = /(?<!\s)(?:\s*,\s*|\s+)(?=https?:|mailto:|:|\$\{secret:)/i;

export type Target =
  | { kind: 'webhook'; url: URL }
  | { kind: 'mail'; to: string[] }
  | { kind: 'destination'; name: string };

/** The text may be a secret, so no error quotes it. */
export function parseTarget(text: string): Target {
  const url = /^https?:\/\/\S+$/i.test(text) && URL.parse(text);
  if (url) return { kind: 'webhook', url };
  if (/^:\w[\w.-]{0,199}$/.test(text)) return { kind: 'destination', name: text.slice(1) };
  const to = /^mailto:(.*)$/i
    .exec(text)?.[1]
    ?.split(',')
    .map((address) => address.trim());
  if (to?.every((address) => MAIL_ADDRESS.test(address))) return { kind: 'mail', to };
  return refuse(
    'invalid-callback',
    'A callback is neither a URL, an e-mail address nor a destination.',
    'Write https://host/path, mailto:name@host or :destination, with spaces between several.',
  );
}

function readTargets(text: string): string[] {
  const targets = text.trim().split(NEXT_TARGET).filter(Boolean);
  for (const target of targets) if (!target.includes('${secret:')) parseTarget(target);
  return targets;
}

function readSettings<Name extends string>(
  prefix: string,
  schemas: Record<Name, OptionSchema>,
  settings: readonly Setting[],
) {
  const names = Object.keys(schemas) as Name[];
  const numbers: Partial<Record<Name, number>> = {};
  const targets: CallbackTargets = { success: [], failure: [], retry: [] };
  for (const setting of settings) {
    checking(setting, () => {
      const name = names.find((known) => relax(known) === relax(setting.name));
      if (!name) {
        const message = `A ${prefix} has no setting "${setting.name}".`;
        refuse('unknown-property', message, suggest(setting.name, names));
      }
      if (name.startsWith('on-'))
        targets[name.slice(3) as keyof CallbackTargets] = readTargets(setting.value);
      else numbers[name] = Number(readScalar(`${prefix}.${name}`, schemas[name], setting.value));
    });
  }
  return { numbers, targets };
}

/** From settings in rising precedence. */
export function stepPolicy(settings: readonly Setting[]): StepPolicy {
  const { numbers, targets } = readSettings('step', STEP_SETTINGS, settings);
  const initialDelayMs = numbers['retry-delay'] ?? 1000;
  const retry = {
    maxAttempts: (numbers.retries ?? 0) + 1,
    initialDelayMs,
    multiplier: numbers['retry-multiplier'] ?? 2,
    maxDelayMs: numbers['retry-max-delay'] ?? Math.max(initialDelayMs, 300_000),
  };
  const taskDatabase = numbers['task-database'] === undefined ? undefined : numbers['task-database'] === 1;
  return { retry, timeoutMs: numbers.timeout || undefined, taskDatabase, targets };
}

export function runPolicy(settings: readonly Setting[]): RunPolicy {
  const { numbers, targets } = readSettings('run', RUN_SETTINGS, settings);
  return {
    maxConcurrent: numbers['max-concurrent'],
    maxParallel: numbers['max-parallel'] ?? 16,
    timeoutMs: numbers.timeout || undefined,
    targets,
  };
}
