import type { StreamRewind } from '../../client/index.ts';
import { command, option } from '../command.ts';
import { counted, note } from '../output.ts';
import { confirm } from '../prompt.ts';
import { targetOf } from './target.ts';
import { settle, waitOptions, type WaitOptions } from './wait.ts';

type Options = WaitOptions & { name: string; to: string; yes?: boolean; dryRun?: boolean };

function describeInput(input: StreamRewind['inputs'][number]): string {
  const { label, destination, reachesBackTo, isRepartitioned, records, messages } = input;
  const amount = messages === undefined ? counted(records, 'record') : counted(messages, 'message');
  const reach = reachesBackTo ? `reaches back to ${reachesBackTo}` : 'is empty';
  const why = isRepartitioned ? ', when its partitions changed' : '';
  return `${label} reads ${amount} of ${destination} again. That link ${reach}${why}.`;
}

function describeRewind({ inputs, resets, sinks, destinations, streams }: StreamRewind): string {
  const receivers = [...sinks, ...destinations.map((destination) => `:${destination}`)];
  return [
    ...inputs.map(describeInput),
    resets.length > 0
      ? `The state of ${resets.join(', ')} is deleted, with any messages that it holds back, and built only from what is read again.`
      : 'No state is reset.',
    `Results go to ${receivers.join(', ')} again. What was written there before stays.`,
    ...streams.map((stream) => `Stream "${stream}" gets results again too, and its state is not reset.`),
  ].join('\n');
}

export const rewindCommand = command<Options>({
  path: 'stream rewind',
  summary: 'Read retained messages again, after saying what that resets.',
  details:
    'It needs app.<label>.producer.retention on the link, or a Kafka topic that keeps its records. The stage that reads again and all after it lose their state. Those before it run on.',
  operands: {
    name: 'STREAM, or STREAM.LABEL for the stage that reads again. A stage whose input keeps nothing, such as a source, stands for the next.',
  },
  options: [
    option(
      '--to <time>',
      'start, an ISO 8601 time (UTC without an offset), or how long ago, such as 2h.',
    ).makeOptionMandatory(),
    option('--yes', 'Do not ask.'),
    option('--dry-run', 'Say what would be reset, and change nothing.'),
    ...waitOptions(),
  ],
  examples: [
    'millrace stream rewind orders --to=start',
    'millrace stream rewind orders.aggregator --to=2h --yes',
  ],
  async run(options, { client, show }) {
    const { stream: name, label } = targetOf(options.name);
    const planned = await client.streams.rewind(name, { label, to: options.to }, { dryRun: true });
    if (options.dryRun) return show(planned, describeRewind(planned));
    note(describeRewind(planned));
    await confirm(`Rewind stream "${name}" to ${planned.to}?`, options.yes, '--yes');
    // The stage and the time that were shown, however long the answer took.
    const rewound = await client.streams.rewind(name, { label: planned.inputs[0]!.label, to: planned.to });
    if (options.wait) await settle(client, { name }, options);
    show(rewound, `${options.wait ? 'Rewound' : 'Rewinding'} stream "${name}" to ${rewound.to}.`);
  },
});
