// Opens whichever state a stage needs: none, one that ends with the process, or one with a changelog.
import type { Binder } from '../../binders/binder.ts';
import { failureKind } from '../../core/errors.ts';
import type { StageSpec } from '../../plan/spec.ts';
import type { StreamApp } from '../../sdk/define.ts';
import type { StageStatus, StatePage, StateQuery } from '../process/control.ts';
import { AppState } from '../state/app-state.ts';
import { browse } from '../state/browse.ts';
import type { DurableState, StateLimits } from '../state/durable-state.ts';
import { LocalStore } from '../state/disk/local-store.ts';
import { openState } from '../state/open.ts';
import { StateStore } from '../state/store.ts';
import { compileHash, compileStateKey, partitionOf } from './addressing.ts';
import type { DeadLetterWriter } from './dead-letters.ts';
import { entryAsFailure } from './keyed-hooks.ts';
import { Interrupted, type Telemetry } from './telemetry.ts';

const OTHER_INSTANCE = 'another instance';

export interface StateSetup {
  app: StreamApp;
  /** Already converted and checked: see `parseOptions`. */
  options: Record<string, unknown>;
  spec: StageSpec;
  index: number;
  /** The stage leaves it open. */
  binder: Binder;
  telemetry: Telemetry;
  /** In `millrace run` and `pipe`, where there are no marks, and a changelog only with `spec.commits`. */
  inProcess?: boolean;
  /** For the local copy of the state. Without it, the copy is temporary. */
  stateDirectory?: string;
  stateLimits?: StateLimits;
  /** The clock of timers and lifetimes. */
  now?: () => number;
}

function keyExpressionOf({ app, options }: StateSetup): string | undefined {
  if (!app.key) return undefined;
  return (options[app.key.option] as string | undefined) ?? app.key.default ?? 'null';
}

export class StageState {
  readonly app: AppState;
  readonly isStateful: boolean;
  /** Set once it is open, for a stage with a changelog. */
  durable: DurableState | undefined;
  readonly #setup: StateSetup;
  readonly #hasChangelog: boolean;
  #temporary: LocalStore | undefined;
  #restoredBytes = 0;
  #isRestoring = false;

  constructor(setup: StateSetup, commit: () => Promise<void>) {
    const { app, spec, index, inProcess, now = Date.now } = setup;
    const key = keyExpressionOf(setup);
    const withKey = setup.options.withKey as string | undefined;
    const keys = key === undefined ? [] : [key, ...(app.secondInput ? [withKey ?? key] : [])];
    const partitioning = spec.input?.partitionedBy;
    const isShared =
      spec.count > 1 && typeof partitioning === 'object' && partitioning.stateKeyExpression !== undefined;
    this.#setup = setup;
    this.isStateful = app.stateful ?? key !== undefined;
    this.#hasChangelog = spec.commits === true || (!inProcess && this.isStateful);
    this.app = new AppState({
      now,
      commit,
      owns: isShared
        ? (hash) => partitionOf(hash, spec.input!.group.partitions!) % spec.count === index
        : undefined,
      keysOf: keys.map((each) => compileStateKey(each, app.eventTime === true)),
      hashOf: key === undefined && typeof partitioning === 'object' ? compileHash(partitioning) : undefined,
    });
  }

  async open(deadLetters: DeadLetterWriter, signal: AbortSignal): Promise<void> {
    const { app, spec, index, binder, telemetry, stateDirectory, stateLimits, now } = this.#setup;
    if (!this.#hasChangelog) {
      if (this.isStateful)
        this.app.open(new StateStore((this.#temporary = new LocalStore(undefined, now)), now));
      return;
    }
    const onProgress = (bytes: number) => {
      if (signal.aborted) throw new Interrupted();
      this.#restoredBytes += bytes;
    };
    const open = () =>
      openState({
        spec,
        index,
        signal,
        keyed: app.key !== undefined,
        settings: { binder, directory: stateDirectory, limits: stateLimits, now, onProgress },
        moveToKeys: (store) => this.app.migrate(store),
        isDisposable: app.disposableState === true,
        toDeadLetter: (entry, reason) => deadLetters.make([entryAsFailure(entry, reason)]),
        onWait: (reason) => telemetry.setWait(OTHER_INSTANCE, reason),
      });
    this.#isRestoring = true;
    this.durable = await telemetry.retry(
      'its state',
      signal,
      open,
      (error) => failureKind(error) !== 'permanent',
    );
    this.#isRestoring = false;
    if (!this.isStateful) return;
    this.app.open(this.durable.store);
    // A release that an earlier version planned keeps its state where it is, so it is put under keys here.
    if (!spec.commits) this.app.migrate(this.durable.store);
  }

  read(query: StateQuery): StatePage | undefined {
    // Of instances that are not to share the work, only the first opens its state.
    if (this.#setup.index >= this.#setup.spec.count) return { entries: [] };
    return this.durable && browse(this.durable.store, query);
  }

  status(): StageStatus['state'] {
    if (!this.#hasChangelog) return undefined;
    const bytes = Math.round(this.durable?.store.bytes ?? 0);
    return { bytes, restoredBytes: this.#restoredBytes, isRestoring: this.#isRestoring };
  }

  async close(): Promise<void> {
    this.#temporary?.close();
    await this.durable?.close();
  }
}
