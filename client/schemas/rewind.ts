import * as z from 'zod';

export const rewindRequest = z.strictObject({
  to: z
    .string()
    .describe('`start`, an ISO 8601 time (UTC without an offset), or how long ago, such as `2h`.'),
  label: z
    .string()
    .optional()
    .describe(
      'The stage that reads again or, if its input keeps nothing, the one before that. By default the first that can.',
    ),
});
/** Which stage reads its input again, and from when. */
export type RewindRequest = z.infer<typeof rewindRequest>;

const rewoundInput = z.object({
  label: z.string().describe('The stage that reads it.'),
  destination: z.string(),
  reachesBackTo: z.string().optional().describe('Nothing older can be read again. Absent if it is empty.'),
  isRepartitioned: z.boolean().describe('It holds older messages, which are partitioned in another way.'),
  records: z.number().describe('How many are read again.'),
  messages: z.number().optional().describe('How many those hold, where the broker counts them.'),
});

export const streamRewind = z.object({
  name: z.string(),
  to: z.string().describe('`start`, or the time in UTC.'),
  inputs: z.array(rewoundInput),
  resets: z.array(z.string()).describe('The stages whose state is deleted.'),
  sinks: z.array(z.string()).describe('The sinks that get results again.'),
  destinations: z.array(z.string()).describe('The named destinations that get results again.'),
  streams: z.array(z.string()).describe('The other streams that get results again. Their state stays.'),
});
/** What a rewind reads again, resets and repeats. */
export type StreamRewind = z.infer<typeof streamRewind>;
