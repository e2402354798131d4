import type { Place } from '../syntax/options.ts';

export interface Step {
  app: string;
  label?: string;
  options?: Record<string, string>;
  transitions?: Transition[];
}

export interface Split {
  split: Flow[];
  label?: string;
}

/** Steps and splits that run one after another. */
export type Flow = (Step | Split)[];

export interface Transition {
  /** If quoted, a status in which `*` is a wildcard. Otherwise an exit code, or `*` for any. */
  on: string;
  quoted: boolean;
  to: Step | { ref: string };
}

export interface TaskDefinition {
  /** False for one step without transitions. */
  composed: boolean;
  /** A run starts with the first. The others are labelled, and reached by `:label`. */
  sequences: Flow[];
}

export interface ParsedTask extends TaskDefinition {
  /** Every step that runs an app, transition targets included, in the order of the text. */
  places: (Place & { step: Step })[];
}

/** `$END` and `$FAIL` stand where an app would, but only end the run. */
export function endsRun({ app }: Step): boolean {
  return app === '$END' || app === '$FAIL';
}
