// The tables that a write needs for a while, in a database or in Spark's catalog.
import { createHash } from 'node:crypto';

export class Drafts {
  /** All jobs of a workflow use this name, so that each can drop what a crashed one left. */
  readonly name: string;
  readonly #drops: (() => Promise<unknown>)[] = [];

  constructor(owner: string) {
    this.name = `millrace_draft_${createHash('sha256').update(owner).digest('hex').slice(0, 16)}`;
  }

  /** `drop` must work after the job has been stopped, too. */
  dropLater(drop: () => Promise<unknown>): void {
    this.#drops.push(drop);
  }

  async drop(): Promise<void> {
    await Promise.allSettled(this.#drops.splice(0).map((drop) => drop()));
  }
}
