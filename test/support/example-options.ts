import { parseStream } from '../../dsl/stream/parse.ts';
import type { StreamApp } from '../../sdk/define.ts';

/** The options that an app's example gives it, by the names written there. */
export function exampleOptions({ name, example }: StreamApp): Record<string, string> {
  const { options } = parseStream(example!).apps.find((app) => app.name === name)!;
  return { ...options };
}
