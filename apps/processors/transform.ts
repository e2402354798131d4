import * as z from 'zod';
import { defineProcessor, messageTransform, option } from '../../sdk/index.ts';
import { messageEditor } from '../../sdk/kit/expressions/index.ts';

const changesFields = ({ set, remove }: { set: object; remove: string[] }) =>
  Object.keys(set).length + remove.length > 0;

export default defineProcessor({
  name: 'transform',
  description:
    'Replaces each payload with the result of an expression, or sets and removes fields of a JSON payload and keeps the rest as it is.',
  prefixes: ['spel.function', 'transformer'],
  deterministic: true,
  example: 'http | transform --expression=payload.toUpperCase() | log',
  options: z.object({
    expression: option
      .expression()
      .default('payload')
      .describe('Gives the new payload.')
      .meta({
        rules: [
          {
            needs: [{ set: null, remove: null }],
            remedy: 'Give --expression, or else --set and --remove. For both, use two stages.',
          },
        ],
      }),
    set: option
      .pairs(option.expression())
      .default({})
      .meta({ fieldPath: true })
      .describe(
        'Fields to add or replace, as `--set.<path>=<expression>`. A path is like `total`, `customer.city` or `lines[0].sku`.',
      ),
    remove: z
      .array(z.string())
      .default([])
      .meta({ fieldPath: true })
      .describe('Paths of fields to remove. `lines[*].cost` means that field of every element.'),
  }),
  create(given) {
    if (changesFields(given)) return messageEditor(given);
    return given.expression === 'payload' ? (message) => message : messageTransform(given.expression);
  },
});
