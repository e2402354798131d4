// One stage of a bare client loop: a source with only --output, a sink with only --input, or else a relay.
import { parseArgs } from 'node:util';
import { obey } from '../../probes/control.ts';
import { payloadOf, senderCommands } from '../../probes/sender.ts';
import { createTally } from '../../probes/tally.ts';
import { connectKafka } from './kafka.ts';
import { connectRabbit } from './rabbit.ts';

const text = { type: 'string' } as const;
const { values } = parseArgs({ options: { url: text, control: text, input: text, output: text } });
const { url = '', control, input, output } = values;

const client = await (url.startsWith('kafka:') ? connectKafka(url) : connectRabbit(url));
const tally = createTally();
if (input)
  await client.consume(
    input,
    output
      ? (messages) =>
          client.send(
            output,
            messages.map((each) => each.bytes()),
          )
      : tally.add,
  );
await obey(
  Number(control),
  output ? senderCommands((messages) => client.send(output, messages.map(payloadOf))) : tally.commands,
);
