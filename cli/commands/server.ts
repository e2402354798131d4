import { describeSettings } from '../../server/settings.ts';
import { command } from '../command.ts';
import { print } from '../output.ts';
import { chosenSettings, settingOptions } from '../settings.ts';
import { stopRequested } from '../signals.ts';

const credentials = describeSettings()
  .filter(({ flag }) => !flag)
  .map(({ variable, description }) => `${variable}: ${description}`);

export const commands = [
  command<Record<string, unknown>>({
    path: 'server',
    summary: 'Run the server.',
    details: [
      'Ctrl-C drains and stops its local stages, and a second one exits at once.',
      'Credentials are set by variables only.',
      ...credentials,
    ].join(' '),
    offline: true,
    options: settingOptions(),
    examples: ['millrace server', 'millrace server --port 8080 --broker kafka://localhost:9092'],
    async run(options) {
      const stopping = stopRequested();
      const { startServer } = await import('../../server/start.ts');
      const server = await startServer(chosenSettings(options));
      // Anything but a terminal is a log, which must not hold the token.
      if (process.stdout.isTTY)
        print(`Millrace is ready: ${server.url}/dashboard?token=${encodeURIComponent(server.token)}`);
      await stopping;
      await server.stop();
    },
  }),
];
