import { defineSource, describeError, failureKind } from '../../sdk/index.ts';
import { pollingSource } from '../../sdk/kit/polling/index.ts';
import { pollOptions } from './http-poll/options.ts';
import { Poller } from './http-poll/poll.ts';

export default defineSource({
  name: 'http-poll',
  description: 'Polls a REST API, follows its pages, and sends each item that is new or has changed.',
  stateful: true,
  exactlyOnce: true,
  example: 'http-poll --url=http://localhost:8080/orders --items=data --page-param=page | log',
  options: pollOptions,
  create(options, context) {
    const poller = new Poller(options, context);
    const { cron, fixedDelay = cron ? undefined : '1m' } = options;
    return pollingSource({ ...options, fixedDelay }, context, async (run) => {
      try {
        await poller.poll(run);
        context.reportProblem(undefined);
      } catch (error) {
        if (run.signal.aborted) return false;
        if (!options.watch || failureKind(error) !== 'permanent') throw error;
        // A refusal may be temporary, so log it and try again at the next poll.
        context.log.error(describeError(error));
        context.reportProblem(describeError(error));
      }
      return false;
    });
  },
});
