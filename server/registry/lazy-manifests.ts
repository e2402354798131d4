// Reads a manifest when it is first needed, for apps whose artifact was not fetched at registration.
import { sleep } from '../../core/retry.ts';
import { describeError } from '../../core/diagnostic.ts';
import { requireOpened, type Sealer } from '../access/sealer.ts';
import type { Database } from '../store/tables.ts';
import type { RegisteredApp } from './catalog.ts';
import type { ReadContext } from './image.ts';
import { readManifest } from './readers.ts';
import { changeApps, rowOf } from './rows.ts';

const WAIT_MS = 20_000;

interface Reading {
  /** Why it failed, if it did. */
  outcome: Promise<string | undefined>;
  progress: string;
}

export class LazyManifests {
  readonly #db: Database;
  readonly #sealer: Sealer;
  readonly #context: ReadContext;
  readonly #readings = new Map<string, Reading>();

  constructor(db: Database, sealer: Sealer, context: ReadContext) {
    this.#db = db;
    this.#sealer = sealer;
    this.#context = context;
  }

  /** Reads and stores the manifest. Returns why it is missing if that fails or is slow. A slow download continues. */
  async read(app: RegisteredApp): Promise<string | undefined> {
    const key = JSON.stringify([app.type, app.name, app.version, app.uri, app.metadataUri]);
    const reading = this.#readings.get(key) ?? this.#start(app, key);
    const done = new AbortController();
    const slow = sleep(WAIT_MS, done.signal).then(() => `${reading.progress}.`);
    return Promise.race([reading.outcome, slow]).finally(() => done.abort());
  }

  #start(app: RegisteredApp, key: string): Reading {
    const reading: Reading = {
      progress: 'Reading it',
      outcome: this.#store(app, (text) => (reading.progress = text))
        .then(() => undefined, describeError)
        .finally(() => this.#readings.delete(key)),
    };
    this.#readings.set(key, reading);
    return reading;
  }

  async #store(app: RegisteredApp, progress: (text: string) => void): Promise<void> {
    const { uri, metadataUri } = app;
    requireOpened([uri, metadataUri]);
    const context = { ...this.#context, progress };
    // Waits a turn, so that `#start` has returned before there is any progress.
    await Promise.resolve();
    const manifest = await readManifest({ ...app, metadataUri: metadataUri ?? undefined }, context);
    // It may have been registered anew meanwhile.
    await changeApps(this.#db, (trx) =>
      trx
        .updateTable('apps')
        .set({ manifest: JSON.stringify({ ...manifest, bootVersion: app.manifest.bootVersion }) })
        .where(rowOf(app))
        .where('uri', '=', this.#sealer.uri(uri))
        .where('metadataUri', metadataUri === null ? 'is' : '=', metadataUri && this.#sealer.uri(metadataUri))
        .execute(),
    );
  }
}
