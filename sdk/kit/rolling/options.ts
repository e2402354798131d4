import * as z from 'zod';
import { option } from '../../../core/option.ts';
import { parquetTypesOption } from '../../../formats/parquet/index.ts';

export const FOLDER_RULE = /^(?:(.*):(year|month|day|hour)|([^:]+))$/;

/** The options that `rollingSink` reads. Spread them into a sink's own. */
export const rollingOptions = {
  format: z
    .enum(['parquet', 'jsonl'])
    .optional()
    .describe('Gather JSON messages into files of this format, each of which appears whole.'),
  compression: z
    .enum(['gzip', 'zstd'])
    .optional()
    .describe(
      'Compress what is written, and end its name in `.gz` or `.zst`. For Parquet, this replaces Snappy.',
    ),
  rollSize: option
    .size()
    .min(1)
    .max(1024 ** 3)
    .optional()
    .describe('With --format, write the files once this much JSON has gathered. By default 128MB.'),
  rollInterval: option
    .duration()
    .min(1)
    .optional()
    .describe('With --format, write the files this long after their first message. By default 1m.'),
  partitionBy: z
    .array(z.string().regex(FOLDER_RULE, 'must be a field, or field:year, month, day or hour'))
    .default([])
    .describe(
      "With --format, a level of folders for each entry: a field, or `field:day` for the day of a time, or `:day` for that of the message's arrival. There are `year`, `month` and `hour` too.",
    ),
  types: parquetTypesOption,
};

/** The values of `rollingOptions`. */
export type RollingOptions = z.output<z.ZodObject<typeof rollingOptions>>;

/** The rule among `rollingOptions`. Apply it as `z.object({ … }).refine(...rollingNeedsFormat)`. */
export const rollingNeedsFormat = [
  ({ format, rollSize, rollInterval, partitionBy, types }: RollingOptions) =>
    (format === 'parquet' || types.length === 0) &&
    (format !== undefined || !(rollSize ?? rollInterval ?? partitionBy.length)),
  '--roll-size, --roll-interval and --partition-by need a --format, and --types needs --format=parquet',
] as const;
