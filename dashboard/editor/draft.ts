// The text being edited, and what is wrong with it.
import { useDebouncedValue } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import type { Drafts, Finding } from '../../client/index.ts';
import { DiagnosticError } from '../../dsl/index.ts';
import { client } from '../session.ts';
import { shifted } from './stream-text.ts';

export type Mark = Omit<Finding, 'draft'>;

/** In memory alone, since a draft may hold a password. */
const unsaved = new Map<string, string>();
addEventListener('beforeunload', (event) => unsaved.size > 0 && event.preventDefault());

export type Draft = ReturnType<typeof useDraft>;

/** Text that outlasts a visit to another view, until it is saved. */
export function useDraft(key: string, saved: string) {
  const [text, setText] = useState(unsaved.get(key) ?? saved);

  function change(next: string) {
    if (next === saved) unsaved.delete(key);
    else unsaved.set(key, next);
    setText(next);
  }
  return { text, saved, change, forget: () => void unsaved.delete(key) };
}

export function attempt<Value>(read: () => Value): { value?: Value; error?: DiagnosticError } {
  try {
    return { value: read() };
  } catch (error) {
    if (error instanceof DiagnosticError) return { error };
    throw error;
  }
}

/** While the text does not parse, the canvas keeps what last did. */
export function useLastGood<Value>(value: Value | undefined, initial: Value): Value {
  const [last, setLast] = useState(value ?? initial);
  if (value !== undefined && value !== last) setLast(value);
  return value ?? last;
}

type PlacedDraft = Drafts['drafts'][number] & { start: number };

/** The syntax error at once, or else what the server finds once the typing pauses. */
export function useMarks(
  language: Drafts['language'],
  drafts: PlacedDraft[],
  error?: DiagnosticError,
): Mark[] {
  const key = JSON.stringify(drafts);
  const [settled] = useDebouncedValue(key, 250);
  const checked = useQuery({
    queryKey: ['check', language, key],
    queryFn: () => client.check({ language, drafts }),
    enabled: !error && drafts.length > 0 && settled === key,
    gcTime: 10_000,
  });
  if (error) return [{ severity: 'error', message: error.message, remedy: error.remedy, span: error.span }];
  return (checked.data ?? []).map(({ draft, span, ...mark }) => ({
    ...mark,
    span: span && shifted(span, drafts[draft]!.start),
  }));
}
