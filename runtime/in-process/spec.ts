import { type Group, namedLink } from '../../core/link.ts';
import type { InputSpec, StageSpec } from '../../plan/spec.ts';
import type { StreamApp } from '../../sdk/define.ts';

export const groupOn = (destination: string): Group => ({ destination, name: 'run', start: 'earliest' });

/** The spec of a stage that no definition describes, between two destinations in this process. */
export function specBetween(
  { name, type, listens, key, eventTime, secondInput, stateful = key && true }: StreamApp,
  label: string,
  { from, second, to, ...input }: { from?: string; second?: string; to?: string } & Partial<InputSpec>,
): StageSpec {
  const retry = { maxAttempts: 3, initialDelayMs: 100, multiplier: 2, maxDelayMs: 1000 };
  const inputFrom = (destination: string | undefined): InputSpec | undefined =>
    destination === undefined
      ? undefined
      : { group: groupOn(destination), tap: false, concurrency: 1, retry, deadLetters: true, ...input };
  return {
    stream: 'run',
    label,
    app: { name, type, version: 'run', uri: 'run:', listens, stateful, eventTime },
    options: {},
    input: inputFrom(from),
    secondInput: secondInput ? inputFrom(second) : undefined,
    output: to === undefined ? undefined : { link: { ...namedLink(to), owned: true } },
    count: 1,
    deployer: {},
  };
}
