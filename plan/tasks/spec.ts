import type { Flow, Step } from '../../dsl/task/tree.ts';
import type { CallbackName, RawOptions } from '../manifest.ts';
import type { RetryPolicy, StageSpec } from '../spec.ts';

/** For each event: webhook URLs, `mailto:` addresses and `:destination` names. */
export type CallbackTargets = Record<'success' | 'failure' | 'retry', string[]>;

export interface StepPolicy {
  retry: RetryPolicy;
  /** For each attempt. */
  timeoutMs?: number;
  /** Whether a jar or an image is given the task database. Unless it is set, the server looks at the app. */
  taskDatabase?: boolean;
  targets: CallbackTargets;
}

export interface RunPolicy {
  /** Runs of this task at once. */
  maxConcurrent?: number;
  /** Steps of one run at once. */
  maxParallel: number;
  timeoutMs?: number;
  targets: CallbackTargets;
}

export interface StepSpec extends StepPolicy {
  label: string;
  app: StageSpec['app'];
  options: RawOptions;
  /** With secrets masked. */
  maskedOptions: Record<string, string>;
  /** The keys of the options that are code. */
  code: string[];
  /** The keys of the options that are URLs, in which passed values are encoded. */
  urls?: string[];
  /** For a foreign app: its options by their full names. */
  springProperties?: Record<string, string>;
  arguments: string[];
  deployer: Record<string, string>;
  usesBroker: boolean;
  callbacks: CallbackName[];
}

/** Everything that decides how one run behaves. Plain JSON: it is stored with the run. */
export interface TaskPlan extends RunPolicy {
  task: string;
  composed: boolean;
  sequences: Flow[];
  steps: StepSpec[];
  platform?: string;
  /** What `${args.NAME}` stands for, by `args.NAME`. */
  values: Record<string, string>;
  /** The secrets among the arguments. */
  hidden: string[];
  /** With secrets masked. */
  masked: { definition: string; arguments: string[]; properties: Record<string, string> };
  warnings: string[];
}

export const labelOf = (step: Step) => step.label ?? step.app;

export const PLATFORM_PROPERTY = 'spring.cloud.dataflow.task.platformName';
