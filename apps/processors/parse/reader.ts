/** All that a reader remembers between the lines of one file. Plain JSON, since it is kept in the stage's state. */
export interface Table {
  /** Lines that are still to be skipped at the top. */
  skip: number;
  delimiter?: string;
  columns?: string[];
  /** The record that gave the columns, which is no row if it comes again. */
  header?: string;
  /** The header has a space after each delimiter, so spaces around values are layout. */
  isSpaced?: boolean;
  /** Why no row of this file can be read. */
  problem?: string;
  /** The first records, while it is not yet known which is the header. */
  undecided?: Line[];
  /** The lines of a record whose quoted field is still open. */
  open?: Line[];
}

export interface Line {
  text: string;
  /** From 1, where a whole file is read. */
  number?: number;
  /** An empty line follows it. Known only above the header. */
  beforeGap?: boolean;
}

export interface Findings {
  row: (json: string) => void;
  bad: (line: Line, problem: string) => void;
  title: (line: Line) => void;
}

/** Whole files go through the same reader line by line, so that both ways give the same rows. */
export interface Reader {
  /** Returns whether it changed the table. */
  push: (line: Line, table: Table, found: Findings) => boolean;
  /** Gives up what the table holds back. */
  flush?: (table: Table, found: Findings) => void;
  /** Whether these lines are more than one record. */
  areSeveral?: (lines: string[]) => boolean;
}

/** For a format in which each line stands alone. */
export function lineReader(read: (text: string) => string): Reader {
  return {
    push(line, _table, found) {
      try {
        if (line.text.trim() !== '') found.row(read(line.text));
      } catch (error) {
        found.bad(line, (error as Error).message);
      }
      return false;
    },
  };
}
