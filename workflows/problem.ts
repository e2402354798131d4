import { DiagnosticError } from '../core/diagnostic.ts';

export function problem(code: string, message: string, remedy: string, subject?: string): DiagnosticError {
  return new DiagnosticError({ code, message, remedy, subject });
}

/** A remote engine has refused SQL, or failed while running it. `line` is where, if it says so. */
export class SqlError extends Error {
  readonly line?: number;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}
