import sink from '../../apps/sinks/elasticsearch.ts';
import { startElasticsearch } from '../../test/services/rigs/elasticsearch.ts';
import { batchesOf, caseOn, orders, rateOf, sinkRate } from './storage/timing.ts';

const COUNT = 20_000;

export const cases = [
  caseOn('elasticsearch sink', startElasticsearch, async (rig) => {
    const payloads = orders(COUNT);
    const bare = () =>
      rateOf(COUNT, async () => {
        for (const batch of batchesOf(payloads, 1000))
          await rig.request(
            'POST',
            'orders/_bulk',
            batch.map((payload) => `{"index":{}}\n${payload}\n`).join(''),
          );
      });
    await bare(); // Makes the index, and warms the server's JVM.
    return {
      millrace: await sinkRate(sink, { ...rig.options, index: 'orders' }, payloads),
      bare: await bare(),
    };
  }),
];
