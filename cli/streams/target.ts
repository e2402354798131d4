/** `STREAM`, `STREAM.LABEL`, or `:STREAM.LABEL` as a definition writes it. */
export function targetOf(text: string): { stream: string; label?: string } {
  // `orders.$LABEL` with the variable unset names no stage, and not every stage.
  const [, stream = '', label] = /^:?([^.]*)(?:\.(.*))?/s.exec(text) ?? [];
  return { stream, label };
}
