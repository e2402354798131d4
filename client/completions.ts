import type { Http } from './http.ts';
import type { Completions } from './schemas/completions.ts';

export function completionsClient(http: Http) {
  // As a form, since the text may hold a password.
  const completer = (path: string) => async (start: string, signal?: AbortSignal) =>
    (await http.json<Completions>('POST', path, { form: { start }, signal })).proposals;
  return { stream: completer('/completions/stream'), task: completer('/completions/task') };
}
