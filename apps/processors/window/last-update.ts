// Remembers the clock at the last stream update that changed the window options. Messages of windows that had closed by
// then are gone from the state, so a key's own state cannot show that a new, overlapping window is incomplete.
import type { HandlerContext } from '../../../sdk/index.ts';

const NEVER = Number.MIN_SAFE_INTEGER;

interface Saved {
  shape: string;
  keep: number;
  reshapedAt: number;
  freedUpTo: number;
}

export class LastUpdate {
  /** Messages before this time may have gone to windows of another shape. */
  reshapedAt = NEVER;
  /** Windows that end by this time were freed under a shorter `--keep`. */
  freedUpTo = NEVER;

  constructor(shape: string, keep: number, context: HandlerContext) {
    const { state, eventTime, instance } = context;
    const forget = () => [...state.keys()].forEach((name) => state.delete(name));
    context.onStart(() => {
      // After scaling down, an instance also has the entries of the removed instances.
      for (const name of state.keys()) {
        const saved = state.get<Saved>(name)!;
        const reshapedAt = saved.shape === shape ? saved.reshapedAt : eventTime.clock;
        const freedUpTo = saved.keep >= keep ? NEVER : eventTime.clock - saved.keep;
        this.reshapedAt = Math.max(this.reshapedAt, reshapedAt);
        this.freedUpTo = Math.max(this.freedUpTo, saved.freedUpTo, freedUpTo);
      }
      forget();
      const saved: Saved = { shape, keep, reshapedAt: this.reshapedAt, freedUpTo: this.freedUpTo };
      state.set(`options ${instance.index}`, saved);
    });
    context.onEnd(forget);
  }
}
