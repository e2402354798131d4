// A folder of a bucket, for rolled files.
import { type S3Client, S3Error, type S3Request } from '../../../connectors/s3/index.ts';
import type { FileStore } from '../../../sdk/kit/rolling/index.ts';

const MAX_CHUNK_BYTES = 1024 ** 3;

const isMissing = (error: unknown) => error instanceof S3Error && error.reason === 'NoSuchKey';
/** S3 answers 409 to one of two conditional writes that overlap. */
const isConflict = (error: unknown) =>
  isMissing(error) ||
  (error instanceof S3Error && (error.status === 412 || error.reason === 'ConditionalRequestConflict'));

export function bucketStore({ send }: S3Client, bucket: string, prefix: string): FileStore {
  const request = async (method: S3Request['method'], name: string, more?: Partial<S3Request>) => {
    const response = await send({ method, bucket, key: prefix + name, ...more });
    const data = await response.bytes(MAX_CHUNK_BYTES);
    return { data, version: response.header('etag') ?? '' };
  };
  const unless = (isExpected: (error: unknown) => boolean) => (error: unknown) =>
    isExpected(error) ? undefined : Promise.reject(error);
  return {
    url: `s3://${bucket}/${prefix}`,
    read: (name) => request('GET', name).catch(unless(isMissing)),
    remove: (name) => request('DELETE', name).catch(unless(isMissing)),
    async write(name, body, replace) {
      const headers = replace ? undefined : { 'if-none-match': '*' };
      await request('PUT', name, { body, headers }).catch(
        unless((error) => error instanceof S3Error && error.status === 412),
      );
    },
    async swap(name, body, version) {
      const headers: S3Request['headers'] =
        version === undefined ? { 'if-none-match': '*' } : { 'if-match': version };
      return (await request('PUT', name, { body, headers }).catch(unless(isConflict)))?.version;
    },
  };
}
