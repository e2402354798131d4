/** What an entry costs beside its text, roughly. */
const ENTRY_BYTES = 128;

const sizeOf = (key: string, json: string) => ENTRY_BYTES + 2 * (key.length + json.length);

/** All rows have the same lifetime, so the oldest is both the next to expire and the first to be evicted. */
export class RowCache {
  readonly #entries = new Map<string, { json: string; expiresAt: number }>();
  readonly #lifetimeMs: number;
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(lifetimeMs: number, maxBytes: number) {
    this.#lifetimeMs = lifetimeMs;
    this.#maxBytes = maxBytes;
  }

  /** Call `evict` first. */
  get(key: string): string | undefined {
    return this.#entries.get(key)?.json;
  }

  /** For a key that is not in the cache. */
  add(key: string, json: string, readAt: number): void {
    if (this.#lifetimeMs === 0) return;
    this.#entries.set(key, { json, expiresAt: readAt + this.#lifetimeMs });
    this.#bytes += sizeOf(key, json);
  }

  evict(now: number): void {
    for (const [key, { json, expiresAt }] of this.#entries) {
      if (expiresAt > now && this.#bytes <= this.#maxBytes) return;
      this.#entries.delete(key);
      this.#bytes -= sizeOf(key, json);
    }
  }
}
