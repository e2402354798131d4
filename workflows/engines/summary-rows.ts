// What `summaryRows` does with a row of units under the header.
import type { Endpoint } from '../../dsl/workflow/step.ts';
import { type Cells, isFilled } from '../../formats/table/cells.ts';
import { isUnitRow } from '../../formats/table/summary-rows.ts';
import { problem } from '../problem.ts';

export const SUMMARY_REMEDY =
  'Set summaryRows=skip in the source to leave such rows out, or keep if they are data.';

/** `sample` is the first rows under the header. Throws if they start with units and the source does not say what to do. */
export function hasUnitsToSkip(
  path: string,
  sample: Cells[],
  { summaryRows = 'fail', nullValue }: Endpoint['settings'],
): boolean {
  const [first = [], ...below] = sample.map((row) => row.map((cell) => (cell === nullValue ? null : cell)));
  if (summaryRows === 'keep' || !isUnitRow(first, below)) return false;
  if (summaryRows === 'skip') return true;
  const message = `The row under the header looks like units: ${first.filter(isFilled).join(', ')}.`;
  throw problem('summary-row', message, SUMMARY_REMEDY, path);
}
