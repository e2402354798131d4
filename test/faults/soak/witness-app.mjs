// All instances append to one file, which therefore shows the order of arrival across restarts.
import { appendFileSync } from 'node:fs';
import { defineSink, z } from 'millrace';

export default defineSink({
  name: 'witness',
  description: 'Writes a line for each message: its key and payload, each followed by a tab.',
  options: z.object({ path: z.string() }),
  create:
    ({ path }) =>
    (messages) => {
      const lines = messages.map((message) => `${message.key}\t${message.text()}\t\n`);
      // The first line break ends a line that a kill has torn, which the missing tab gives away.
      appendFileSync(path, `\n${lines.join('')}`);
    },
});
