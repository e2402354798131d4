import { defineProcessor, PermanentError } from 'millrace';
import * as z from 'zod';

export default defineProcessor({
  name: 'threshold',
  description: 'Keeps the messages whose numeric field reaches a minimum.',
  options: z.object({
    field: z.string().min(1).describe('Payload field to compare.'),
    minimum: z.number().default(0).describe('Smallest value that passes.'),
  }),
  create({ field, minimum }) {
    return (message) => {
      const value = message.json()[field];
      if (typeof value !== 'number') throw new PermanentError(`Field "${field}" is not a number`);
      return value >= minimum ? message : undefined;
    };
  },
});
