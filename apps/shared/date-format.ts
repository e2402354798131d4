import { format } from 'date-fns';
import { describeError, DiagnosticError } from '../../dsl/diagnostic.ts';

const OPTIONS = { useAdditionalDayOfYearTokens: true, useAdditionalWeekYearTokens: true };

/** Java's letters and date-fns's both come from Unicode's. Only `Z` is missing from the latter. */
export function javaDateFormat(javaPattern: string): (date: Date) => string {
  const pattern = javaPattern.replace(/'[^']*'|Z+/g, (token) => (token.startsWith('Z') ? 'xx' : token));
  try {
    format(0, pattern, OPTIONS);
  } catch (error) {
    throw new DiagnosticError({
      code: 'invalid-option',
      message: `"${javaPattern}" is not a date pattern: ${describeError(error)}.`,
      remedy: "Write it as yyyy-MM-dd'T'HH:mm:ss, with plain words in single quotes.",
    });
  }
  return (date) => format(date, pattern, OPTIONS);
}
