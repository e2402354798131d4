// A `kafka` sink keeps its marks in a topic of the cluster that it writes to, which need not be the server's broker.
import * as z from 'zod';
import { resolveOptions } from '../../../plan/options/resolve.ts';
import { stageId, type StageSpec } from '../../../plan/spec.ts';
import type { ServerContext } from '../../context.ts';
import type { Release } from '../releases/intent.ts';
import { kafkaSinksOf } from '../releases/topology.ts';
import { resolveSecrets } from './launch.ts';

async function removeMarksTopic(spec: StageSpec, server: ServerContext): Promise<void> {
  const [{ connectKafka, kafkaOptions }, { deleteTopic }, { marksTopicName }] = await Promise.all([
    import('../../../connectors/kafka/options.ts'),
    import('../../../connectors/kafka/admin.ts'),
    import('../../../connectors/kafka/marks-topic.ts'),
  ]);
  const { manifest } = (await server.registry.catalog()).find('sink', spec.app.name)!;
  // The server's own environment is not the stage's, and may hold secrets that the stage was never given.
  const options = resolveOptions(manifest, (await resolveSecrets(spec, server)).options, {});
  if (options.transactions === false) return;
  const topic = marksTopicName(spec.stream, stageId(spec), String(options.topic ?? options.topicExpression));
  const client = connectKafka(z.object(kafkaOptions).parse(options), { ...spec, onClose() {} });
  await client.retryBriefly(() => deleteTopic(client, topic)).finally(() => client.close());
}

/** Tries once, since a cluster that the server cannot reach must not keep the stream's name in use. */
export async function removeMarksTopics(release: Release, server: ServerContext): Promise<void> {
  for (const { spec } of kafkaSinksOf(release)) {
    await removeMarksTopic(spec, server).catch((error: unknown) =>
      server.log.warn(
        { stream: spec.stream, err: error },
        `The topic millrace.marks.${spec.stream}.${stageId(spec)}.* was not removed. Remove it by hand`,
      ),
    );
  }
}
