import { useLayoutEffect, useRef } from 'react';
import { useFeed } from './feed.ts';
import { Problem } from './states.tsx';

const MAX_LINES = 1000;
const MAX_LINE_LENGTH = 4000;

async function* linesOf(chunks: AsyncIterable<string>) {
  for await (const chunk of chunks) yield* chunk.replace(/\n$/, '').split('\n').slice(-MAX_LINES);
}

export type LogSource = (signal: AbortSignal) => AsyncIterable<string>;

/** Gives `Log` its lines from chunks of whole lines. */
export const logLines =
  (source: LogSource): LogSource =>
  (signal) =>
    linesOf(source(signal));

/** Follows the end, unless the reader has scrolled up. */
export function Log({ lines, ends }: { lines: LogSource; ends?: boolean }) {
  const { items, error } = useFeed(lines, { keep: MAX_LINES, replays: true, ends });
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [items]);
  return (
    <>
      <Problem error={error} />
      <pre
        ref={box}
        className="scroll"
        role="log"
        aria-live="off"
        aria-label="Log"
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          follows.current = scrollHeight - scrollTop - clientHeight < 24;
        }}
      >
        {items.length === 0 && 'Nothing has been logged yet.'}
        {items.map(({ id, item }) => (
          <div key={id}>
            {item.length > MAX_LINE_LENGTH ? `${item.slice(0, MAX_LINE_LENGTH)}…` : item || ' '}
          </div>
        ))}
      </pre>
    </>
  );
}
