// The clock of a stage that works by event time, and what its app sees of it.
import { PermanentError } from '../../core/errors.ts';
import type { Message } from '../../core/message.ts';
import type { EventTime } from '../../sdk/event-time.ts';
import type { EventTimeStatus, StageOrder } from '../process/control.ts';
import type { AppState } from '../state/app-state.ts';
import { InputClock } from './input-clock.ts';
import { OriginTimes } from './origin-times.ts';
import { CLOCK_HEADER, finiteOrNull, originAtHead, originOf, type Progress } from './progress.ts';
import { type SavedClock, SavedClocks, type Share } from './saved-clock.ts';
import { compileTime, type TimeOptions } from './time-of.ts';
import type { InputSpec } from '../../plan/spec.ts';

/**
 * An input is paused once it is `ms` ahead of the other in event time, and has delivered `messages` while
 * that far ahead.
 */
const FAR_AHEAD = { ms: 60_000, messages: 20_000 };

export interface EventClockParts {
  options: TimeOptions & { withTime?: string };
  inputs: InputSpec[];
  share: Share;
  state: AppState;
  now: () => number;
  /** Whether the input still counts as finite, like a file. While it does, all windows stay open. */
  isFinite: (idleMs: number) => boolean;
  order: () => Pick<StageOrder, 'draining' | 'ceilings'>;
}

interface Input {
  destination: string;
  timeOf: (message: Message) => number;
  times: OriginTimes;
  clock: InputClock;
  /** True if the producer reports the event times, because this instance sees only some of the messages. */
  isReported: boolean;
  /** A join has already refused what was late, and says how far its results are complete. */
  followsJoin: boolean;
  /** False if it goes by the messages' own times, which a join does not hold back. */
  readsTime: boolean;
  messagesAhead: number;
}

const iso = (time: number) => new Date(Math.max(-8.64e15, Math.min(8.64e15, time))).toISOString();

export class EventClock {
  /** Timers up to this are due. */
  value = -Infinity;
  /** The last `ceiling` whose results the broker holds. */
  sentCeiling: Progress['ceiling'];
  readonly #parts: EventClockParts;
  readonly #inputs: Input[];
  readonly #saved: SavedClocks;
  readonly #stamps = new WeakMap<Message, number>();
  /** The event time of the message or timer that is being handled. */
  #time = NaN;
  #ownClock = -Infinity;
  #heldBy: { input: number; name?: string } | undefined = { input: 0 };
  #late = 0;
  #holdBackMs = 0;
  #mustSave = false;
  #isFinite: boolean;

  constructor(parts: EventClockParts) {
    const { options, inputs, state, share } = parts;
    this.#parts = parts;
    this.#isFinite = parts.isFinite(options.idle);
    this.#saved = new SavedClocks(state, share);
    this.#inputs = inputs.map(({ group, progress, followsJoin = false }, at) => ({
      destination: group.destination,
      timeOf: compileTime(at === 0 ? options : { ...options, time: options.withTime ?? options.time }),
      times: new OriginTimes(options.lateness, progress ? originOf : originAtHead),
      clock: new InputClock(options.idle),
      isReported: progress !== undefined && group.partitions !== undefined,
      followsJoin,
      readsTime: (at === 0 ? options.time : (options.withTime ?? options.time)) !== undefined,
      messagesAhead: 0,
    }));
  }

  readonly forApp: EventTime = this.#forApp();

  /** Call it once the state is open. */
  restore(): void {
    const { own, earlier } = this.#saved.read();
    for (const saved of own ? [...earlier, own] : earlier) {
      saved.inputs.forEach(({ known, seen, quietMs }, at) => {
        const input = this.#inputs[at];
        if (!input) return;
        input.clock.add(known, this.#parts.now());
        if (input.isReported) input.clock.noteUnreported(this.#parts.now());
        input.clock.quietMs = quietMs;
        if (saved === own) input.times.restore(seen);
      });
    }
    this.value = own?.clock ?? -Infinity;
  }

  /** Starts a batch. Removes `CLOCK_HEADER` from the messages, and remembers its value for `begin`. */
  takeStamps(messages: Message[]): void {
    // It stays set once the join is undeployed, since its last results may still be in the backlog.
    const { ceilings } = this.#parts.order();
    for (const input of this.#inputs) input.followsJoin ||= ceilings?.[input.destination] !== undefined;
    for (let at = 0; at < messages.length; at++) {
      const stamp = messages[at]!.headers[CLOCK_HEADER];
      if (stamp === undefined) continue;
      messages[at] = messages[at]!.with({ headers: { [CLOCK_HEADER]: undefined } });
      this.#stamps.set(messages[at]!, Number(stamp));
    }
  }

  /** Starts an attempt at a message. Throws if it has no readable time. */
  begin(message: Message): void {
    const input = this.#inputs[this.#parts.state.input]!;
    this.#time = input.timeOf(message);
    const own = input.times.observe(message, this.#time);
    this.#ownClock = -Infinity;
    if (this.#isFinite) return;
    if (!input.followsJoin || !input.readsTime)
      this.#ownClock = input.isReported ? (this.#stamps.get(message) ?? -Infinity) : own;
    input.messagesAhead++;
  }

  /**
   * Returns the time of the timer's outputs: the last instant of the window that it closes. A join's keep the present
   * time, like the pairs that it sends at once.
   */
  beginTimer(at: number): number | undefined {
    this.#time = at;
    this.#ownClock = -Infinity;
    return this.#inputs.length === 1 ? at - 1 : undefined;
  }

  /** Takes the times that the producer reported with a batch, or else those of its messages. */
  endBatch(at: number, reports: readonly Progress[]): void {
    const { times, clock, isReported } = this.#inputs[at]!;
    const changes = times.takeChanges();
    if (!isReported) clock.add(changes, this.#parts.now());
    else if (Object.keys(changes).length > 0) clock.noteUnreported(this.#parts.now());
    for (const { times = {}, timesAt = 0 } of reports) clock.add(times, timesAt);
    this.#mustSave ||= [changes, ...reports.map(({ times }) => times ?? {})].some(
      (each) => Object.keys(each).length > 0,
    );
  }

  /** Applies the latest progress of the input with the index `at`, and moves the clock. */
  advance(at: number, progress: Progress | undefined): void {
    const { options, now, isFinite } = this.#parts;
    this.#isFinite &&= isFinite(options.idle);
    const [inputs, reporting] = [this.#inputs, this.#inputs[at]!];
    for (const id of reporting.clock.accept(progress)) reporting.times.forget(id);
    // An idle input may have had messages since its last progress record, so trust its idleness only up to then.
    const idleUntil = Math.min(
      ...inputs.map(({ clock }) => (clock.slowest() ? Infinity : clock.progress!.at)),
    );
    for (const input of inputs) {
      const own = input.clock.progress;
      if (own)
        input.clock.release(Math.min(idleUntil, own.isOrdered && input === reporting ? Infinity : own.at));
    }
    const [slowest] = inputs
      .map(({ clock }, input) => ({ input, origin: clock.slowest() }))
      .filter(({ origin }) => origin)
      .sort((one, other) => one.origin!.latest - other.origin!.latest || 0);
    this.#heldBy = slowest && { input: slowest.input, name: slowest.origin!.name };
    const time = slowest?.origin!.latest ?? this.#timeWhileQuiet(now());
    const ceilings = inputs.map(({ readsTime, clock, destination }) => {
      const told = readsTime ? [clock.progress?.ceiling, this.#parts.order().ceilings?.[destination]] : [];
      return Math.min(...told.map((ceiling) => (ceiling === undefined ? Infinity : (ceiling ?? -Infinity))));
    });
    const ceiling = Math.min(...ceilings);
    if (ceiling < time - options.lateness)
      this.#heldBy = {
        input: ceilings.indexOf(ceiling),
        name: 'the join before it, which may still send earlier times',
      };
    if (!this.#isFinite) this.value = Math.max(this.value, Math.min(ceiling, time - options.lateness));
  }

  /** The `ceiling` of the progress that the stage passes on. */
  get ceiling(): Progress['ceiling'] {
    return this.#inputs.length > 1 ? finiteOrNull(this.value - this.#holdBackMs) : undefined;
  }

  /** Nothing more will come, so there is no lateness to wait for. */
  end(): void {
    this.value = Math.max(this.value, ...this.#inputs.map(({ clock }) => clock.newest));
  }

  /** The index of the input to pause, if any. It is so far ahead that its messages would only pile up in the state. */
  get pausedInput(): number | undefined {
    if (this.#parts.order().draining) return undefined;
    const at = this.#inputs.findIndex(
      (input, index) =>
        this.#isAhead(input, this.#inputs[1 - index]) && input.messagesAhead > FAR_AHEAD.messages,
    );
    return at < 0 ? undefined : at;
  }

  /** Whether there are new event times, which must be committed before the input is acknowledged. */
  get mustSave(): boolean {
    return this.#mustSave;
  }

  /** Puts the clock into the state, so that it is committed with the windows that it has closed. */
  save(): void {
    const inputs = this.#inputs.map(({ clock, times }): SavedClock['inputs'][number] => ({
      known: clock.save(),
      seen: times.save(),
      quietMs: clock.quietMs,
    }));
    this.#saved.write({ clock: finiteOrNull(this.value), inputs });
    this.#mustSave = false;
  }

  /** `silence` returns the reason why an input sends no progress, or undefined if it does send it. */
  status(silence: (input: number) => string | undefined): EventTimeStatus {
    const paused = this.pausedInput;
    const silent = this.#inputs.map((_, at) => (at === paused ? undefined : silence(at))).find(Boolean);
    return {
      clock: finiteOrNull(this.value) ?? undefined,
      heldBy: this.#isFinite ? 'the input, which has not ended' : (silent ?? this.#describeSlowest()),
      timers: this.#parts.state.eventTimers.count,
      late: this.#late,
      ceiling: this.sentCeiling,
      pausedInput: this.#inputs[paused ?? -1]?.destination,
    };
  }

  #describeSlowest(): string | undefined {
    if (!this.#heldBy) return undefined;
    const { destination, clock } = this.#inputs[this.#heldBy.input]!;
    return clock.progress?.trouble ?? this.#heldBy.name ?? destination;
  }

  #isAhead(input: Input, other: Input | undefined): boolean {
    // Waiting for an input that is in trouble could hold up a stream that writes both.
    const mayCatchUp = other?.clock.slowest() !== undefined && !other.clock.progress?.trouble;
    const isAhead = mayCatchUp && input.clock.newest > other.clock.newest + FAR_AHEAD.ms;
    if (!isAhead) input.messagesAhead = 0;
    return isAhead;
  }

  #timeWhileQuiet(now: number): number {
    // A producer that crashed may not have reported the last times that it sent.
    const seen = this.#inputs.flatMap(({ times }) => times.latest()).filter((time) => time <= now);
    const last = Math.max(...this.#inputs.map(({ clock }) => clock.lastTime(now)), ...seen);
    return last + Math.min(...this.#inputs.map(({ clock }) => clock.quietMs));
  }

  #clockInHand(): number {
    return Math.max(this.value, this.#ownClock, this.#saved.floor());
  }

  #forApp(): EventTime {
    const [time, clock] = [() => this.#time, () => this.#clockInHand()];
    const timers = () => this.#parts.state.eventTimers;
    return {
      get time() {
        return time();
      },
      get clock() {
        return clock();
      },
      setTimer: (at, tag = '') => timers().set(at, tag),
      deleteTimer: (at, tag = '') => timers().delete(at, tag),
      onTimer: (hook) => void (timers().hook = hook),
      holdBack: (ms) => void (this.#holdBackMs = ms),
      late: () => {
        this.#late++;
        throw new PermanentError(
          `The message is late: its time is ${iso(time())}, and the clock had reached ${iso(clock())}. Raise --lateness to wait longer.`,
        );
      },
    };
  }
}
