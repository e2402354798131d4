// The editor's text holds several streams, each starting on a line of its own.
import { DiagnosticError, parseStream, printStream, type Span } from '../../dsl/index.ts';
import { scanValue } from '../../dsl/syntax/value.ts';
import type { NamedStream } from '../graph/stream-graph.ts';

export interface Piece {
  text: string;
  start: number;
}

/** A line break ends a stream unless it is inside a value, or beside a `|` or a `>`, or before an option. */
export function splitStreams(text: string): Piece[] {
  const pieces: Piece[] = [];
  let start = 0;
  const cut = (end: number) => {
    if (text.slice(start, end).trim()) pieces.push({ start, text: text.slice(start, end) });
    start = end;
  };
  const marks = /--[^\s=]+=|[|>]\s*|\n\s*/g;
  for (let mark = marks.exec(text); mark; mark = marks.exec(text)) {
    const end = marks.lastIndex;
    if (mark[0].startsWith('--')) marks.lastIndex = scanValue(text, end, 'stream') ?? text.length;
    else if (mark[0].startsWith('\n') && end < text.length && !'|>-'.includes(text[end]!)) cut(end);
  }
  cut(text.length);
  return pieces;
}

/** `base`, or else the first of `base-2`, `base-3`, … that is free. */
export function freeName(base: string, isTaken: (name: string) => boolean): string {
  let name = base;
  for (let number = 2; isTaken(name); number++) name = `${base}-${number}`;
  return name;
}

export const shifted = (span: Span, by: number): Span => ({ start: span.start + by, end: span.end + by });

/** Reads every stream, and names those that have no name. An error's span counts from the start of the text. */
export function readStreams(text: string, existing: ReadonlySet<string>): (NamedStream & { piece: Piece })[] {
  const names = new Set<string>();
  const parsed = splitStreams(text).map((piece) => {
    try {
      const stream = parseStream(piece.text);
      if (stream.name !== null && names.has(stream.name)) {
        const message = 'An earlier stream has the same name.';
        throw new DiagnosticError({
          code: 'duplicate-name',
          message,
          remedy: 'Rename one.',
          span: stream.places.name,
        });
      }
      if (stream.name !== null) names.add(stream.name);
      return { ...stream, piece };
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      throw new DiagnosticError({ ...error.toJSON(), span: error.span && shifted(error.span, piece.start) });
    }
  });
  return parsed.map((stream) => {
    const name = stream.name ?? freeName('stream', (each) => names.has(each) || existing.has(each));
    names.add(name);
    return { ...stream, name };
  });
}

export const printStreams = (streams: readonly NamedStream[]) => streams.map(printStream).join('\n');

export const definitionOf = (stream: NamedStream) => printStream({ ...stream, name: null });
