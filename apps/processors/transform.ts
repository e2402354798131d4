import * as z from 'zod';
import { defineProcessor } from '../../sdk/define.ts';
import { PermanentError } from '../../sdk/errors.ts';
import { messageExpression } from '../../sdk/expression.ts';
import { option } from '../../sdk/option.ts';

export default defineProcessor({
  name: 'transform',
  description: 'Replaces each payload with the result of an expression.',
  prefixes: ['spel.function', 'transformer'],
  example: 'http | transform --expression=payload.toUpperCase() | log',
  options: z.object({
    expression: option.expression().default('payload').describe('Gives the new payload.'),
  }),
  create({ expression }) {
    if (expression === 'payload') return (message) => message;
    const evaluate = messageExpression(expression);
    return (message) => {
      const payload = evaluate(message);
      if (payload !== null && payload !== undefined) return message.with({ payload });
      throw new PermanentError(`${expression} gave null. Add a fallback with ?:, or a filter before this stage.`);
    };
  },
});
