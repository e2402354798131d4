import * as z from 'zod';
import { compress, compressedName } from '../../formats/compression/index.ts';
import { defineSink, invalidOption, option, PermanentError } from '../../sdk/index.ts';
import {
  checkBucket,
  checkKey,
  createS3Client,
  parseLocation,
  S3_TUNING_OPTIONS,
  S3Error,
  s3Options,
} from '../../connectors/s3/index.ts';
import { remoteFilter, remoteSink } from '../../sdk/kit/remote-files/index.ts';
import { rolledName, rollingNeedsFormat, rollingOptions, rollingSink } from '../../sdk/kit/rolling/index.ts';
import { valueOrExpression } from '../../sdk/kit/sinks/index.ts';
import { bucketStore } from './s3/store.ts';

/** S3's error codes that blame the object, and those that blame the bucket. */
const ABOUT_OBJECT = /KeyTooLong|EntityTooLarge|InvalidURI|InvalidObjectName|ExistingObjectIs/;
const ABOUT_BUCKET = /NoSuchBucket|InvalidBucketName/;

/** Gather messages for this long, because each batch costs two billed S3 requests. */
const GATHER_MS = 1000;

const USE_POLICY = "Grant access in the bucket's policy.";

const text = z.string().optional();

/** What the stream's `s3` source reads. */
const sourceOption = z
  .object({
    endpoint: text,
    remoteDir: z.string().default('bucket'),
    filenamePattern: text,
    filenameRegex: text,
  })
  .optional()
  .meta({ fromOtherEnd: true });

/** AWS has many endpoints, but one set of bucket names. */
function serviceAt(endpoint = 'https://s3.amazonaws.com'): string | undefined {
  const host = URL.parse(endpoint)?.host.replace(/^localhost\b/, '127.0.0.1');
  return host?.endsWith('.amazonaws.com') ? 'aws' : host;
}

function ownSource({ endpoint, otherEnd }: { endpoint?: string; otherEnd?: z.output<typeof sourceOption> }) {
  if (!otherEnd || serviceAt(otherEnd.endpoint) !== serviceAt(endpoint)) return undefined;
  const { bucket, prefix } = parseLocation(otherEnd.remoteDir);
  const start = `${bucket}/${prefix}`;
  return {
    ...otherEnd,
    nameOf: (path: string) => (path.startsWith(start) ? path.slice(start.length) : undefined),
  };
}

export default defineSink({
  name: 's3',
  description:
    'Stores each message as an object on S3, or gathers rows into files of Parquet or JSON Lines there.',
  exactlyOnce: true,
  prefixes: ['s3.consumer', 's3'],
  springOptions: {
    ignored: S3_TUNING_OPTIONS,
    refused: { 's3.consumer.acl': USE_POLICY, 's3.consumer.acl-expression': USE_POLICY },
  },
  example: `http | s3 --bucket=archive --key-expression="'orders/' + payload.id + '.json'"`,
  options: z
    .object({
      bucket: z
        .string()
        .optional()
        .describe('The bucket, which must exist. With --format, also `bucket/folder`.'),
      bucketExpression: option.expression().optional().describe('Gives the bucket.'),
      keyExpression: option
        .expression()
        .optional()
        .describe("Gives the object's key. By default the header `file_name`, or else `<uuid>.msg`."),
      ...rollingOptions,
      ...s3Options,
      otherEnd: sourceOption,
    })
    .refine((given) => !given.bucket !== !given.bucketExpression, 'Give --bucket or --bucket-expression')
    .refine(...rollingNeedsFormat)
    .refine(
      ({ format, bucketExpression, keyExpression }) => !format || !(bucketExpression ?? keyExpression),
      'With a --format, the sink names the objects itself. Give --bucket=bucket/folder, and --partition-by for folders',
    ),
  batch: {
    from: ({ format, rollInterval = Infinity }) => ({
      maxWaitMs: format && Math.min(GATHER_MS, rollInterval),
    }),
  },
  async create(options, context) {
    const { format, compression } = options;
    const source = ownSource(options);
    if (format) {
      const { bucket, prefix } = parseLocation(options.bucket!);
      const name = source?.nameOf(`${bucket}/${prefix}${rolledName(options)}`);
      if (name !== undefined && remoteFilter(source!)(name))
        invalidOption("This stream's own source would read these files again.", 'Write to another folder.');
      return rollingSink(bucketStore(await createS3Client(options), bucket, prefix), options, context);
    }
    context.atLeastOnce('Without a --format, it does not record which messages it has written.');
    const bucketOf = valueOrExpression(
      options.bucket && checkBucket(options.bucket),
      options.bucketExpression,
    );
    const { send } = await createS3Client(options);
    const blamesMessage = ({ reason }: S3Error) =>
      ABOUT_OBJECT.test(reason) || (!options.bucket && ABOUT_BUCKET.test(reason));

    return remoteSink({
      nameExpression: options.keyExpression,
      remedyForParts: 'Give each its own key with --key-expression.',
      source,
      pathOf: (key, message) =>
        `${checkBucket(bucketOf(message))}/${checkKey(compressedName(key, compression))}`,
      async write(target, messages) {
        const cut = target.indexOf('/');
        const [bucket, key] = [target.slice(0, cut), target.slice(cut + 1)];
        // Only the last message for a key is written, since it would replace the others at once.
        const last = messages.at(-1)!;
        const type = compression ? `application/${compression}` : last.contentType.replace(/[^ -~]/g, '');
        const body = compression ? await compress(last.bytes(), compression) : last.bytes();
        try {
          await (await send({ method: 'PUT', bucket, key, headers: { 'content-type': type }, body })).bytes();
        } catch (error) {
          throw error instanceof S3Error && blamesMessage(error) ? new PermanentError(error.message) : error;
        }
      },
    });
  },
});
