// Reads event times for the next stage, where that is partitioned and none of its instances sees every message.
import type { Message } from '../../core/message.ts';
import type { EventTimeSpec, StageSpec } from '../../plan/spec.ts';
import { startsProgress } from '../stage/routes.ts';
import { OriginTimes } from './origin-times.ts';
import { CLOCK_HEADER, originAtHead, originOf, type Progress } from './progress.ts';
import { compileTime, timeOptionsOf } from './time-of.ts';

export class LinkTimes {
  readonly #timeOf: (message: Message) => number;
  readonly #origins: OriginTimes;

  constructor(stage: StageSpec, spec: EventTimeSpec) {
    const options = timeOptionsOf(spec);
    this.#timeOf = compileTime(options);
    this.#origins = new OriginTimes(options.lateness, (route) =>
      startsProgress(stage, route) ? originAtHead(route) : originOf(route),
    );
  }

  /** Records the message's time, and adds `CLOCK_HEADER` if the message is behind its origin's clock. */
  observe(message: Message): Message {
    let time: number;
    try {
      time = this.#timeOf(message);
    } catch {
      // The next stage dead-letters it.
      return message;
    }
    const clock = this.#origins.observe(message, time);
    return time <= clock ? message.with({ headers: { [CLOCK_HEADER]: String(clock) } }) : message;
  }

  /** What to add to the progress record that follows the messages so far. */
  report({ isOrdered, at }: Progress): Pick<Progress, 'times' | 'timesAt'> {
    return { times: this.#origins.takeChanges(), timesAt: isOrdered ? at : Date.now() };
  }
}
