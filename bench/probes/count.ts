import { defineProcessor, option, z } from '../../runtime/index.ts';

export default defineProcessor({
  name: 'bench-count',
  description: "Sends a key's new count for every message.",
  options: z.object({ key: option.expression() }),
  key: { option: 'key' },
  create(_options, { keyed }) {
    const counts = keyed.value<number>('count');
    return () => {
      const count = (counts.get() ?? 0) + 1;
      counts.set(count);
      return { payload: { user: keyed.key, count } };
    };
  },
});
