import type { EventTimeInfo } from './schemas/runtime.ts';

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
] as const;

/** How far the clock is behind, such as `12 s` or `3 d`. It is negative for a clock that is ahead. */
export function describeLag({ behindSeconds }: EventTimeInfo): string | undefined {
  if (behindSeconds === undefined) return undefined;
  const [unit, seconds] = UNITS.find(([, size]) => Math.abs(behindSeconds) >= 2 * size) ?? ['s', 1];
  return `${Math.round(behindSeconds / seconds)} ${unit}`;
}
