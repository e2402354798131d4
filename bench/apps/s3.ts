import sink from '../../apps/sinks/s3.ts';
import source from '../../apps/sources/s3.ts';
import { type S3Rig, startS3 } from '../../test/services/rigs/s3.ts';
import { handlingRate, readingRate } from './support/stage.ts';
import { batchesOf, caseOn, orders, rateOf } from './support/timing.ts';

const COUNT = 1000;
const PAYLOADS = orders(COUNT);

/** A request for each object, 16 at a time, through aws4fetch's own client, which uses `fetch`. */
function requestEach(rig: S3Rig, method: 'GET' | 'PUT', bucket: string): Promise<number> {
  const request = async ([id, payload]: [number, string]) => {
    const response = await rig.request(method, `${bucket}/${id}`, method === 'PUT' ? payload : undefined);
    if (!response.ok) throw new Error(await response.text());
    await response.arrayBuffer();
  };
  return rateOf(COUNT, async () => {
    for (const batch of batchesOf([...PAYLOADS.entries()], 16)) await Promise.all(batch.map(request));
  });
}

export const cases = [
  caseOn('s3 sink', startS3, async (rig) => ({
    millrace: await handlingRate(
      sink,
      { ...rig.options, bucket: await rig.createBucket(), keyExpression: 'payload.id' },
      PAYLOADS,
    ),
    bare: await requestEach(rig, 'PUT', await rig.createBucket()),
  })),
  caseOn('s3 source', startS3, async (rig) => {
    const bucket = await rig.createBucket();
    await requestEach(rig, 'PUT', bucket);
    return {
      millrace: await readingRate(source, { ...rig.options, remoteDir: bucket, watch: false }, COUNT),
      bare: await requestEach(rig, 'GET', bucket),
    };
  }),
];
