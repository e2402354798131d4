import { DiagnosticError } from '../../core/diagnostic.ts';
import type { TableSelection } from './database.ts';

export const notSetUp = (message: string, remedy: string) =>
  new DiagnosticError({ code: 'capture-not-set-up', message, remedy });

export const positionLost = (cause: string) =>
  new DiagnosticError({
    code: 'capture-position-lost',
    message: `${cause.replace(/\.$/, '')}, so changes are missing.`,
    remedy:
      "To copy the tables again, undeploy the stream, empty the copies, and reset this stage's state with `millrace state reset`.",
  });

/** A table that was found, with the reason why it cannot be captured if there is one. */
interface Found {
  id: string;
  problem?: DiagnosticError;
}

/** Throws for a table that was asked for by name. One that only matches a pattern is left out, and reported. */
export function usableTables<Table extends Found>(found: Table[], { named }: TableSelection) {
  const problems: string[] = [];
  for (const { id, problem } of found) {
    if (problem && named.includes(id)) throw problem;
    if (problem) problems.push(`${problem.message} It is left out. ${problem.remedy}`);
  }
  return { tables: found.filter(({ problem }) => !problem), problems };
}
