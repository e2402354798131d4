// A sink that writes down whole messages: their bytes, their headers and the instance that got them.
import { appendFileSync } from 'node:fs';
import { defineSink, z } from 'millrace';

export default defineSink({
  name: 'recorder',
  description: 'Appends each message to a file, as a line of JSON.',
  options: z.object({ path: z.string() }),
  create({ path }, { instance }) {
    const line = (message) =>
      `${JSON.stringify({ text: message.bytes().toString('latin1'), headers: message.headers, index: instance.index })}\n`;
    return (messages) => appendFileSync(path, messages.map(line).join(''));
  },
});
