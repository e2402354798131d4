/** `STREAM`, `STREAM.LABEL`, or `:STREAM.LABEL` as a definition writes it. */
export function targetOf(text: string): { stream: string; label?: string } {
  const [, stream = '', label] = /^:?([^.]*)(?:\.(.+))?/s.exec(text) ?? [];
  return { stream, label };
}
