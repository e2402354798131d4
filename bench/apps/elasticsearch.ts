import sink from '../../apps/sinks/elasticsearch.ts';
import { startElasticsearch } from '../../test/services/rigs/elasticsearch.ts';
import { handlingRate } from './support/stage.ts';
import { caseOn, linesOf, loopRate, orders } from './support/timing.ts';

const COUNT = 20_000;

export const cases = [
  caseOn('elasticsearch sink', startElasticsearch, async (rig) => {
    const payloads = orders(COUNT);
    const index = (page: Buffer) =>
      rig.request(
        'POST',
        'orders/_bulk?filter_path=errors',
        linesOf(page)
          .map((payload) => `{"index":{}}\n${payload}\n`)
          .join(''),
      );
    const bare = () => loopRate(payloads, index);
    await bare(); // Makes the index, and warms the server's JVM.
    return {
      millrace: await handlingRate(sink, { ...rig.options, index: 'orders' }, payloads),
      bare: await bare(),
    };
  }),
];
