// Remembers how far the clock was when an update changed the options. What had closed by then is gone from the state,
// so no key can tell by itself that a later window lacks it.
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
      // After scaling down, an instance has the entries of several.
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
