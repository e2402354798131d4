import { IRREGULAR } from '../harness/load.ts';
import type { Row } from '../harness/rows.ts';

/** Uniform payloads of a size that irregular events cover. */
const SMALL_UNIFORM = /, (\d+ B|[1-5] KB)(,|$)/;

export const isHeadline = ({ scenario, metric, target }: Row) =>
  target !== null && (scenario.includes(IRREGULAR) || metric === "peak resident MB vs Spring's least");

const subjectOf = ({ scenario, broker, metric }: Row) =>
  [scenario.split(',')[0], broker, metric.split(' vs ')[0]].join('\n');

/** Leaves out the earlier rows on uniform payloads whose subject has now been measured on irregular events. */
export function withoutReplaced<Each extends Row>(earlier: Each[], fresh: Row[]): Each[] {
  const subjects = new Set(fresh.filter(({ scenario }) => scenario.includes(IRREGULAR)).map(subjectOf));
  return earlier.filter((row) => !(SMALL_UNIFORM.test(row.scenario) && subjects.has(subjectOf(row))));
}
