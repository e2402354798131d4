// Spring Batch resumes a failed job when it is launched with the same identifying parameters. Those that the job
// added itself, such as `run.id`, must then be given as arguments, or it would start over with new ones.
import { isSecretName } from '../../../core/secrets.ts';
import type { Job, JobParameter } from './jobs.ts';

/** Undefined for a parameter that Spring would not read back unchanged, or that must not be on a command line. */
function asArgument({ name, type, value, identifying }: JobParameter, isBoot2: boolean): string | undefined {
  if (!/^\w[\w.-]*$/.test(name) || isSecretName(name)) return undefined;
  if (!isBoot2) return value.includes(',') ? undefined : `${name}=${value},${type},${identifying}`;
  if (type !== 'DATE') return `${name}(${type.toLowerCase()})=${value}`;
  const [, day] = /^(\S+) 00:00:00(?:\.0+)?$/.exec(value) ?? [];
  return day && `${name}(date)=${day.replaceAll('-', '/')}`;
}

/** The arguments to add to those `given`, and the names of the parameters that no argument can restore. */
export function restartArguments({ parameters, target }: Job, given: readonly string[]) {
  const names = new Set(given.map((argument) => /^\+?([^=(]+)(?:\(\w+\))?=/.exec(argument)?.[1]));
  const missing = parameters.filter(({ name, identifying }) => identifying && !names.has(name));
  const restored = missing.map((parameter) => asArgument(parameter, target === 'boot2'));
  return {
    added: restored.filter((argument) => argument !== undefined),
    lost: missing.filter((_, at) => restored[at] === undefined).map(({ name }) => name),
  };
}
