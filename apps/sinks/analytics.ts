import * as z from 'zod';
import type { Message } from '../../binders/message.ts';
import { toText } from '../../dsl/expression/index.ts';
import { defineSink } from '../../sdk/define.ts';
import { PermanentError } from '../../sdk/errors.ts';
import { messageExpression, messageText, messageTyped } from '../../sdk/expression.ts';
import { option } from '../../sdk/option.ts';

const MAX_SERIES_PER_MESSAGE = 10_000;

function tagValues(result: unknown): string[] {
  const values = (Array.isArray(result) ? result : [result]).filter((value) => value !== null).map(toText);
  const filled = values.filter((value) => value !== '');
  return filled.length > 0 ? filled : ['NA'];
}

export default defineSink({
  name: 'analytics',
  description: "Counts or measures messages, as a metric that is reported beside the stage's own.",
  aliases: ['counter'],
  prefixes: ['analytics', 'counter'],
  example: 'http | analytics --name=orders --analytics.tag.expression.country=payload.country',
  options: z
    .object({
      name: z.string().min(1).optional().describe("The metric's name. By default the stage's label."),
      nameExpression: option.expression().optional().describe('Gives the name.'),
      meterType: z
        .enum(['counter', 'gauge'])
        .default('counter')
        .describe('A counter adds each amount, and a gauge keeps the last.'),
      amountExpression: option.expression().default('1').describe('Gives the amount.'),
      tagExpression: option
        .pairs(option.expression())
        .default({})
        .describe(
          'Tags, as `--tag.expression.<tag>=<expression>`. A list counts once for each element, and nothing is `NA`.',
        ),
      tagFixed: option.pairs().default({}).describe('Constant tags, as `--tag.fixed.<tag>=<text>`.'),
    })
    .refine(
      ({ name, nameExpression }) => !name || !nameExpression,
      'Give --name or --name-expression, not both',
    ),
  create(given, { label, count, gauge }) {
    const nameOf = given.nameExpression ? messageText(given.nameExpression) : () => given.name ?? label;
    const evaluateAmount = messageExpression(given.amountExpression);
    const tags = Object.entries(given.tagExpression).map(([tag, text]) => ({
      tag,
      evaluate: messageTyped(text),
    }));
    const isCounter = given.meterType === 'counter';
    const fixed = Object.keys(given.tagFixed).length > 0 ? given.tagFixed : undefined;

    function amountOf(message: Message): number {
      const text = toText(evaluateAmount(message)).trim();
      const amount = text === '' ? NaN : Number(text);
      if (Number.isFinite(amount) && (amount >= 0 || !isCounter)) return amount;
      throw new PermanentError(
        `--amount-expression gave "${text.slice(0, 60)}". It must give a number, and for a counter none below 0.`,
      );
    }

    function seriesOf(message: Message) {
      let series = [fixed];
      for (const { tag, evaluate } of tags) {
        const values = tagValues(evaluate(message));
        if (series.length * values.length > MAX_SERIES_PER_MESSAGE)
          throw new PermanentError(
            `Its tags make over ${MAX_SERIES_PER_MESSAGE} series. Tag by fewer lists.`,
          );
        series = series.flatMap((others) => values.map((value) => ({ ...others, [tag]: value })));
      }
      return series;
    }

    return (messages, { reject }) => {
      for (const message of messages) {
        try {
          const [name, amount] = [nameOf(message), amountOf(message)];
          for (const series of seriesOf(message)) (isCounter ? count : gauge)(name, amount, series);
        } catch (error) {
          reject(message, error);
        }
      }
    };
  },
});
