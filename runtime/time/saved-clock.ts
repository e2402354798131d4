// Keeps a stage's clock in its state, so that a window that has closed stays closed after a restart or scaling.
import { partitionOf } from '../stage/addressing.ts';
import type { AppState } from '../state/app-state.ts';
import { CLOCKS } from '../state/entry-keys.ts';
import type { SavedTimes } from './origin-times.ts';
import type { LatestTimes } from './progress.ts';

/** Which keys an instance owns: those of the partitions `p` with `p % count === index`. */
export interface Share {
  index: number;
  count: number;
  partitions: number;
}

export interface SavedClock {
  clock: number | null;
  inputs: { known: Record<string, LatestTimes>; seen: SavedTimes; quietMs: number }[];
}

type Stored = SavedClock & { share: Share; timers: number };

export class SavedClocks {
  readonly #state: AppState;
  readonly #share: Share;
  /** The clocks of the instances from before the stage was scaled, until this one has passed them. */
  #earlier: (Stored & { key: string })[] = [];

  constructor(state: AppState, share: Share) {
    this.#state = state;
    this.#share = share;
  }

  read(): { own: SavedClock | undefined; earlier: SavedClock[] } {
    const { store, eventTimers } = this.#state;
    const all = Array.from(store.scan(CLOCKS.from, CLOCKS.to), ({ key, value }) => ({
      ...(JSON.parse(value!) as Stored),
      key,
    }));
    const own = all.find(({ key }) => key === CLOCKS.from);
    this.#earlier = all.filter((each) => each !== own);
    eventTimers.restoreCount(own?.timers);
    return { own, earlier: this.#earlier };
  }

  write(saved: SavedClock): void {
    const { store, eventTimers } = this.#state;
    const stored: Stored = { ...saved, share: this.#share, timers: eventTimers.count };
    store.put(CLOCKS.from, JSON.stringify(stored), 0, null);
    const isPassed = ({ clock }: Stored) => (clock ?? -Infinity) <= (saved.clock ?? -Infinity);
    for (const { key } of this.#earlier.filter(isPassed)) store.put(key, undefined, 0, null);
    this.#earlier = this.#earlier.filter((each) => !isPassed(each));
  }

  /** The clock that the current key's owner had reached before scaling. With no current key, the highest such clock. */
  floor(): number {
    const { keyHash } = this.#state;
    let floor = -Infinity;
    for (const { share, clock } of this.#earlier) {
      if (keyHash === undefined || partitionOf(keyHash, share.partitions) % share.count === share.index)
        floor = Math.max(floor, clock ?? floor);
    }
    return floor;
  }
}
