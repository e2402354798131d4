import * as z from 'zod';
import { defineSource, PermanentError, UnavailableError } from '../../sdk/index.ts';
import { FileChangedError, type ListedFile, markersNeedLines } from '../../sdk/kit/files/index.ts';
import { type RemoteDirectory, remoteSource, remoteSourceOptions } from '../../sdk/kit/remote-files/index.ts';
import {
  createS3Client,
  parseLocation,
  S3_TUNING_OPTIONS,
  type S3Client,
  S3Error,
  s3Options,
} from '../../connectors/s3/index.ts';
import { remoteSpringOptions } from './file/spring-options.ts';

interface S3Object extends ListedFile {
  key: string;
  eTag: string;
  lastModified: string;
}

interface Listing {
  Contents?: { Key: string; Size: string; ETag: string; LastModified: string }[];
  EncodingType?: string;
  NextContinuationToken?: string;
}

const SPRING_OPTIONS = remoteSpringOptions('s3');

const isChanged = (error: unknown) => error instanceof S3Error && [404, 412].includes(error.status);

async function bucketDirectory(
  { send, urlOf }: S3Client,
  remoteDir: string,
  sendsLines: boolean,
): Promise<RemoteDirectory<S3Object>> {
  const { XMLParser } = await import('fast-xml-parser');
  const parser = new XMLParser({
    parseTagValue: false,
    trimValues: false,
    htmlEntities: true,
    isArray: (name) => name === 'Contents',
  });
  const { bucket, prefix } = parseLocation(remoteDir);

  async function list(): Promise<S3Object[]> {
    const objects: S3Object[] = [];
    for (let next: Record<string, string> | undefined = {}; next;) {
      const query: Record<string, string> = { 'list-type': '2', 'encoding-type': 'url', prefix, ...next };
      const xml = await (await send({ method: 'GET', bucket, query })).text();
      const listing = (parser.parse(xml) as { ListBucketResult?: Listing }).ListBucketResult;
      // If another answer counted as an empty bucket, the source would forget what it has sent.
      if (!listing)
        throw new UnavailableError(`${urlOf(bucket).href} did not answer with a list of objects.`);
      for (const { Key, Size, ETag: eTag, LastModified: lastModified } of listing.Contents ?? []) {
        const key = listing.EncodingType === 'url' ? decodeURIComponent(Key.replaceAll('+', ' ')) : Key;
        const file = {
          name: key.slice(prefix.length),
          size: Number(Size),
          version: `${eTag}@${lastModified}`,
        };
        if (!key.endsWith('/')) objects.push({ ...file, key, eTag, lastModified });
      }
      const token: string | undefined = listing.NextContinuationToken;
      next = token ? { 'continuation-token': token } : undefined;
    }
    return objects;
  }

  return {
    url: `${urlOf(bucket).href.replace(/\/$/, '')}/${prefix}`,
    path: `${bucket}/${prefix}`.slice(0, -1),
    list,
    async *read({ key, eTag }) {
      const response = await send({ method: 'GET', bucket, key, headers: { 'if-match': eTag } }).catch(
        (error: unknown) => {
          if (isChanged(error)) throw new FileChangedError();
          const blamesObject =
            error instanceof S3Error && /AccessDenied|InvalidObjectState|KMS/.test(error.reason);
          throw blamesObject ? new PermanentError(error.message) : error;
        },
      );
      yield* sendsLines ? response.chunks() : response.fileChunks(key);
    },
    async remove({ key, eTag }) {
      const headers = { 'if-match': eTag };
      const request = async (method: 'HEAD' | 'DELETE', conditions?: typeof headers) =>
        (await send({ method, bucket, key, headers: conditions })).bytes();
      try {
        // Some services ignore or refuse a condition on DELETE.
        await request('HEAD', headers);
        await request('DELETE', headers).catch((error: unknown) =>
          error instanceof S3Error && error.status === 501 ? request('DELETE') : Promise.reject(error),
        );
      } catch (error) {
        if (!isChanged(error)) throw error;
      }
    },
    summary: ({ key, size, eTag, lastModified }) => ({
      payload: { bucketName: bucket, key, size, eTag, lastModified },
    }),
  };
}

export default defineSource({
  name: 's3',
  description: 'Reads each new or changed object of a bucket on S3, or on a service with its API.',
  prefixes: ['s3.supplier', 's3'],
  stateful: true,
  exactlyOnce: true,
  springOptions: { ...SPRING_OPTIONS, ignored: [...SPRING_OPTIONS.ignored, ...S3_TUNING_OPTIONS] },
  example: 's3 --remote-dir=exports/daily --filename-pattern=*.csv --mode=lines | log',
  options: z
    .object({
      remoteDir: z
        .string()
        .default('bucket')
        .describe('The bucket, or `bucket/folder`. All keys below it are read.'),
      ...remoteSourceOptions,
      ...s3Options,
    })
    .refine(...markersNeedLines),
  isFinite: ({ watch }) => !watch,
  async create(options, context) {
    const directory = await bucketDirectory(
      await createS3Client(options),
      options.remoteDir,
      options.mode === 'lines',
    );
    return remoteSource('s3', directory, options, context);
  },
});
