import { Wakeup } from '../../core/wakeup.ts';

const MAX_BYTES = 512 * 1024;

/** Takes what a driver pushes from a socket, and pauses the socket while too much is waiting. */
export class PushQueue<Item> {
  source: { pause(): unknown; resume(): unknown } | undefined;
  readonly #changed = new Wakeup();
  #items: Item[] = [];
  #bytes = 0;
  #end: { error?: unknown } | undefined;

  get isFull(): boolean {
    return this.#bytes >= MAX_BYTES;
  }

  push(item: Item, bytes: number): void {
    // What follows a failure would leave a gap before it.
    if (this.#end) return;
    this.#items.push(item);
    this.#bytes += bytes;
    if (this.isFull) this.source?.pause();
    this.#changed.notify();
  }

  end(error?: unknown): void {
    this.#end ??= { error };
    this.#changed.notify();
  }

  /** All that is waiting. Once the queue has ended and is empty, it throws the error, or gives undefined. */
  async take(waitMs: number): Promise<Item[] | undefined> {
    if (this.#items.length === 0 && !this.#end && waitMs > 0) {
      const timer = setTimeout(() => this.#changed.notify(), waitMs);
      await this.#changed.wait();
      clearTimeout(timer);
    }
    if (this.#items.length === 0 && this.#end) {
      if (this.#end.error) throw this.#end.error;
      return undefined;
    }
    const items = this.#items;
    if (this.isFull) this.source?.resume();
    [this.#items, this.#bytes] = [[], 0];
    return items;
  }
}
