import * as z from 'zod';
import { option } from '../../../sdk/index.ts';
import { pollingOptions } from '../../../sdk/kit/polling/index.ts';

const text = z.string().min(1).optional();
const url = z.url({ protocol: /^https?$/ });

export const pollOptions = z
  .object({
    url: url.describe('The first page. A user and a password in it are sent as Basic authentication.'),
    headers: option
      .pairs()
      .meta({ syntax: 'pairs', secret: true })
      .default({})
      .describe('Headers to send, as `--headers.<name>=<value>`.'),
    items: text.describe(
      'The field of an answer that lists its items, such as `data.orders`. By default an answer is a list, or is one item.',
    ),
    next: text.describe(
      "The field with the next page's URL or cursor, such as `meta.next`, or `data.-1.id` for the last item's id. By default the `Link` header names the next page.",
    ),
    cursorParam: text.describe('The query parameter that takes the value of --next, if that is a cursor.'),
    pageParam: text.describe(
      'The query parameter that numbers the pages. They end at the first that is empty.',
    ),
    firstPage: z.number().int().min(0).default(1).describe('The number of the first page.'),
    resume: z
      .boolean()
      .default(false)
      .describe(
        'Start each poll at the last page, and not the first. For a feed that only grows at its end.',
      ),
    sinceField: text.describe("An item's field that grows, such as `updated_at`."),
    sinceParam: text.describe(
      'The query parameter that takes the greatest --since-field of the earlier polls.',
    ),
    preventDuplicates: z
      .boolean()
      .default(true)
      .describe('Leave out an item that the last poll saw with the same content.'),
    tokenUrl: url.optional().describe("The token endpoint, for OAuth 2's client credentials grant."),
    clientId: text.describe('For OAuth 2.'),
    clientSecret: option.secret().optional().describe('For OAuth 2.'),
    scope: text.describe('For OAuth 2.'),
    audience: text.describe('For OAuth 2, where the provider asks for one.'),
    ca: text.describe("The authority of the API's certificate, as PEM text."),
    timeout: option
      .duration()
      .min(1)
      .max(2 ** 31 - 1)
      .default(30_000)
      .describe('How long to wait for a page.'),
    watch: pollingOptions.watch,
    fixedDelay: z.string().optional().describe('The pause between polls, such as `30s`. By default `1m`.'),
    initialDelay: pollingOptions.initialDelay,
    cron: pollingOptions.cron,
  })
  .refine(({ next, pageParam }) => !next || !pageParam, 'Give --next or --page-param, not both')
  .refine(({ next, cursorParam }) => next || !cursorParam, '--cursor-param needs --next')
  .refine(
    ({ sinceField, sinceParam }) => !sinceField === !sinceParam,
    '--since-field and --since-param go together',
  )
  .refine(({ resume, sinceParam }) => !resume || !sinceParam, 'Give --resume or --since-param, not both')
  .refine(
    ({ tokenUrl, clientId, clientSecret, scope, audience }) =>
      tokenUrl ? clientId && clientSecret : !(clientId ?? clientSecret ?? scope ?? audience),
    'OAuth 2 needs --token-url, --client-id and --client-secret',
  );

export type PollOptions = z.output<typeof pollOptions>;
