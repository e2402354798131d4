import { readdirSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import type { Destination } from './destination.ts';
import { sizeOf } from './files.ts';
import { NoRoomError } from './retries.ts';

export const DEFAULT_MAX_DISK_BYTES = 16 * 1024 ** 3;
/** Left free on the disk, because acknowledging and freeing records also need room. */
const RESERVE_BYTES = 128 * 1024 * 1024;
const MAX_EXEMPT_BYTES = 4 * 1024 * 1024;

/** Decides whether producers may write. */
export class Disk {
  readonly #directory: string;
  readonly #maxBytes: number;
  /**
   * A destination that holds less than this may always be written. Otherwise a stage whose input has filled
   * the disk could never write the output that lets it acknowledge that input.
   */
  readonly #exemptBytes: number;
  /** Bytes that may be written before the free space is checked again. */
  #untilCheck = 0;
  /** Bytes that may be written before all files are measured against the cap again. */
  #untilMeasuring = 0;

  constructor(directory: string, maxBytes = DEFAULT_MAX_DISK_BYTES) {
    this.#directory = directory;
    this.#maxBytes = maxBytes;
    this.#exemptBytes = Math.min(MAX_EXEMPT_BYTES, maxBytes / 16);
  }

  /** How much is worth freeing at once when there is no room. */
  get stepBytes(): number {
    return 4 * this.#exemptBytes;
  }

  /** Throws `NoRoomError` if the destination must wait. */
  admit(destination: Destination, bytes: number): void {
    if (this.#untilCheck <= 0 && destination.log.storedBytes() >= this.#exemptBytes) {
      this.#checkReserve();
      if (this.#untilMeasuring <= 0) this.#checkCap();
      this.#untilCheck = this.#exemptBytes;
    }
    this.#untilCheck -= bytes;
    this.#untilMeasuring -= bytes;
  }

  #checkReserve(): void {
    const { bavail, bsize } = statfsSync(this.#directory);
    if (bavail * bsize >= RESERVE_BYTES) return;
    throw new NoRoomError(
      `The disk that holds ${this.#directory} is nearly full. Free some space, or let the lagging streams catch up.`,
    );
  }

  #checkCap(): void {
    let room = this.#maxBytes;
    for (const file of filesUnder(this.#directory)) room -= sizeOf(file);
    // Other producers write meanwhile, so each takes only a share before it measures again.
    this.#untilMeasuring = room / 16;
    if (room > 0) return;
    throw new NoRoomError(
      `The embedded broker in ${this.#directory} has reached its cap of ${this.#maxBytes} bytes. Let the lagging streams catch up, purge dead letters, or raise the cap.`,
    );
  }
}

function filesUnder(directory: string): string[] {
  try {
    return readdirSync(directory, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? filesUnder(join(directory, entry.name)) : join(directory, entry.name),
    );
  } catch (error) {
    // A destination may be removed while it is being measured.
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw error;
  }
}
