// The progress of a source whose stream has a stage that works by event time.
import type { LogStatus } from '../../core/delivery.ts';
import type { MarkRange } from '../../core/marks/marks.ts';
import type { Provenance } from '../../core/marks/sequence.ts';
import { Head } from './head.ts';
import { originOf, type Progress } from './progress.ts';

type Logs = () => LogStatus[] | undefined;

export class SourceProgress {
  readonly #name: string;
  readonly #head: Head;
  readonly #watched = new Set<Logs>();

  constructor(name: string, now: () => number) {
    this.#name = name;
    this.#head = new Head({ name, now, originOf });
  }

  readonly watchLogs = (logs: Logs): (() => void) => {
    this.#watched.add(logs);
    return () => void this.#watched.delete(logs);
  };

  took(provenance: Provenance | undefined, ranges: readonly MarkRange[]): void {
    this.#head.took(this.#watched.size > 0 ? (provenance?.id ?? '') : '', ranges);
  }

  /** Undefined if there is nothing new to say. */
  report(waitingFor: string | undefined): Progress | undefined {
    if (!this.#head.isReportDue) return undefined;
    const watched = [...this.#watched].map((logs) => logs());
    const logs = watched.length > 0 ? watched.flatMap((each) => each ?? []) : [{ id: '', hasBacklog: false }];
    const trouble =
      waitingFor ?? (watched.includes(undefined) ? 'Its partitions are being assigned.' : undefined);
    return this.#head.report(logs, trouble && `${this.#name}: ${trouble}`);
  }
}
