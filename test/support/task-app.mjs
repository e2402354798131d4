import { appendFileSync } from 'node:fs';
import { defineTask, z } from 'millrace';

const record =
  (name) =>
  (event, { path }) =>
    appendFileSync(path, `${JSON.stringify({ name, ...event })}\n`);

export default defineTask({
  name: 'flaky',
  description: 'Fails at first, and writes down its callbacks.',
  options: z.object({ path: z.string(), failures: z.number().default(0) }),
  run({ failures }, { attempt }) {
    if (attempt <= failures) throw new Error(`Attempt ${attempt} broke`);
    return { attempt };
  },
  onRetry: record('onRetry'),
  onSuccess: record('onSuccess'),
  onRunFailure: record('onRunFailure'),
  onRunSuccess() {
    throw new Error('The callback broke');
  },
});
