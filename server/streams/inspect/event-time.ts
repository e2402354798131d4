// A stage's clock, from those of its instances.
import type { EventTimeInfo } from '../../../client/schemas/runtime.ts';
import type { EventTimeStatus } from '../../../runtime/process/control.ts';

/** The stage's clock is that of its slowest instance. An instance that has had no message holds no window open. */
export function eventTimeOf(statuses: readonly EventTimeStatus[], now: number): EventTimeInfo | undefined {
  const known = statuses.filter(({ clock, timers }) => clock !== undefined || timers > 0);
  const [slowest = statuses[0]] = known.toSorted(
    (a, b) => (a.clock ?? -Number.MAX_VALUE) - (b.clock ?? -Number.MAX_VALUE),
  );
  if (!slowest) return undefined;
  const clock = new Date(slowest.clock ?? NaN);
  const isKnown = !Number.isNaN(clock.getTime());
  const total = (field: 'timers' | 'late') => statuses.reduce((sum, status) => sum + status[field], 0);
  return {
    clock: isKnown ? clock.toISOString() : undefined,
    behindSeconds: isKnown ? Math.round(now - clock.getTime()) / 1000 : undefined,
    heldBy: slowest.heldBy,
    timers: total('timers'),
    late: total('late'),
    pausedInput: statuses.find(({ pausedInput }) => pausedInput)?.pausedInput,
  };
}
