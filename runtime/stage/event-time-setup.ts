// Gives a processor its clock and its second input, if it declares them.
import { inputsOf } from '../../plan/spec.ts';
import type { BatchProcessor, ProcessorHandler } from '../../sdk/define.ts';
import type { EventTime } from '../../sdk/event-time.ts';
import type { StageOrder } from '../process/control.ts';
import type { AppState } from '../state/app-state.ts';
import type { EventClock } from '../time/event-clock.ts';
import type { TimeOptions } from '../time/time-of.ts';
import type { StateSetup } from './stage-state.ts';

export interface ClockSetup {
  /** Whether the input is still expected to end. Event time waits for that, and no message is late. */
  hasFiniteInput?: (idleMs: number) => boolean;
}

/** What the context of any other app has as its `eventTime`. */
export const NO_EVENT_TIME = new Proxy({} as EventTime, {
  get() {
    throw new Error(
      'The app has no clock. Declare `eventTime: true` and `key`, and give it `eventTimeOptions`.',
    );
  },
});

export async function createClock(
  setup: StateSetup & ClockSetup,
  state: AppState,
  order: () => StageOrder,
): Promise<EventClock> {
  const { spec, index, options, now = Date.now, hasFiniteInput = () => false } = setup;
  const { EventClock } = await import('../time/event-clock.ts');
  return new EventClock({
    options: options as TimeOptions,
    inputs: inputsOf(spec),
    share: { index, count: spec.count, partitions: spec.input!.group.partitions ?? 1 },
    state,
    now,
    isFinite: hasFiniteInput,
    order,
  });
}

/** Calls the handler of the input that the current batch came from. */
export function eitherHandler(
  first: ProcessorHandler | BatchProcessor,
  second: ProcessorHandler | undefined,
  state: AppState,
): ProcessorHandler {
  if (!second || typeof first !== 'function')
    throw new Error(
      'An app with a second input must give a function for each: call onSecondInput in create.',
    );
  return (message) => (state.input === 0 ? first : second)(message);
}
