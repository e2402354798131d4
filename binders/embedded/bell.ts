import { closeSync, constants, fstatSync, openSync, watch, writeSync } from 'node:fs';
import { isDiskTrouble } from './patience.ts';

const WITHOUT_WATCH_MS = 25;

/** A one-byte file that is rewritten to wake whoever watches it, in any process or container. */
export class Bell {
  readonly #path: string;
  readonly #file: number;
  #rungAt = -Infinity;

  constructor(path: string) {
    this.#path = path;
    this.#file = openSync(path, constants.O_RDWR | constants.O_CREAT);
  }

  get removed(): boolean {
    return fstatSync(this.#file).nlink === 0;
  }

  get silentMs(): number {
    return performance.now() - this.#rungAt;
  }

  ring(): void {
    try {
      writeSync(this.#file, '!', 0);
      this.#rungAt = performance.now();
    } catch (error) {
      // What it announces is committed already, and must not be written again.
      if (!isDiskTrouble(error)) throw error;
    }
  }

  /** Returns the function that ends the listening. */
  listen(onRing: () => void): () => void {
    try {
      const watcher = watch(this.#path, onRing).on('error', onRing);
      return () => watcher.close();
    } catch {
      // Linux lets 128 processes of a user watch files by default. Further ones must look for themselves.
      const timer = setInterval(onRing, WITHOUT_WATCH_MS);
      return () => clearInterval(timer);
    }
  }

  close(): void {
    closeSync(this.#file);
  }
}
