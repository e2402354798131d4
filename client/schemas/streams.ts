// Stream definitions and the changes made to them.
import * as z from 'zod';
import { links } from '../hal.ts';

const MAX_TIMEOUT_SECONDS = 24 * 3600;

export const description = z.string().max(4096);

export const streamState = z.enum([
  'undeployed',
  'deploying',
  'deployed',
  'partial',
  'failed',
  'error',
  'unknown',
]);
/** SCDF's state of a stream, a stage or an instance. */
export type StreamState = z.infer<typeof streamState>;

export const properties = z
  .record(z.string(), z.union([z.string(), z.number().transform(String), z.boolean().transform(String)]))
  .describe('Deployment properties, such as `app.log.level` and `deployer.log.count`.');
export const textProperties = z.record(z.string(), z.string());
/** Deployment properties by key, such as `deployer.log.count`. */
export type Properties = z.infer<typeof textProperties>;

export const streamDefinition = z
  .object({
    name: z.string(),
    dslText: z.string().describe('With the app properties in force.'),
    originalDslText: z.string(),
    pendingDslText: z
      .string()
      .optional()
      .describe('The definition of an update that is still getting ready.'),
    description: z.string(),
    status: streamState,
    statusDescription: z.string(),
    _links: links,
  })
  .meta({ id: 'StreamDefinition' });
/** A stored stream, with secrets masked. */
export type StreamDefinition = z.infer<typeof streamDefinition>;

export const createdStream = streamDefinition.extend({ warnings: z.array(z.string()) });
/** A stream as it was created, with the warnings about it. */
export type CreatedStream = z.infer<typeof createdStream>;

export const streamDeployment = z.object({
  streamName: z.string(),
  dslText: z.string(),
  description: z.string(),
  status: streamState,
  statusDescription: z.string(),
  deploymentProperties: z.string().describe('JSON text of the properties by label, or empty.'),
  _links: links,
});

export const streamValidation = z.object({
  appName: z.string(),
  dsl: z.string(),
  description: z.string(),
  appStatuses: z.record(z.string(), z.enum(['valid', 'invalid'])),
});
/** Which apps of a stream or a task are registered. */
export type StreamValidation = z.infer<typeof streamValidation>;

export const platformInfo = z.object({
  name: z.string(),
  type: z.string(),
  description: z.string(),
  options: z.array(z.unknown()),
});
/** A platform that the server can deploy to. */
export type PlatformInfo = z.infer<typeof platformInfo>;

export const streamRelease = z
  .object({
    name: z.string(),
    version: z.number(),
    platformName: z.string(),
    manifest: z.object({ data: z.string() }),
    pkg: z
      .object({ metadata: z.object({ name: z.string(), version: z.string() }) })
      .describe("What SCDF's shell shows as the package."),
    info: z.object({
      status: z.object({ statusCode: z.enum(['DEPLOYED', 'DELETED', 'FAILED', 'UNKNOWN']) }),
      firstDeployed: z.string(),
      lastDeployed: z.string(),
      deleted: z.string().nullable(),
      description: z.string(),
    }),
  })
  .meta({ id: 'StreamRelease' });
/** One release in a stream's history. */
export type StreamRelease = z.infer<typeof streamRelease>;

const timeoutSeconds = z
  .number()
  .positive()
  .max(MAX_TIMEOUT_SECONDS)
  .optional()
  .describe('How long replacements may take to get ready, and links to drain. 120 by default.');

export const rename = z.string().regex(/^[^=]+=[^=]+$/, 'Write it as old=new');

/** What becomes of a stream's data when its stages change. */
const handover = z.strictObject({
  renames: z.array(rename).optional().describe('Each is `old=new`: two labels that mean the same stage.'),
  abandonBacklog: z
    .boolean()
    .optional()
    .describe('Goes ahead although data is left behind. A backlog that is left goes to the dead letters.'),
});
/** Says which stages were renamed, and whether a backlog may be left behind. */
export type Handover = z.infer<typeof handover>;

export const keptData = z
  .enum(['adopt', 'remove'])
  .optional()
  .describe('What to do with the data that a destroyed stream of this name has left.');
/** Says what a new stream does with the data of a destroyed one of the same name. */
export type Creation = Handover & { keptData?: z.infer<typeof keptData> };

export const streamUpdate = handover.extend({
  releaseName: z.string().nullish(),
  packageIdentifier: z.unknown().optional().describe('Ignored.'),
  updateProperties: properties.nullish(),
  force: z.boolean().nullish().describe('Replaces stages that have not changed too.'),
  appNames: z.array(z.string()).nullish().describe('The labels that `force` applies to. All by default.'),
  definition: z.string().optional().describe('A new definition.'),
  description: description.optional(),
  removeProperties: z.array(z.string()).optional(),
  replaceProperties: z.boolean().optional().describe('Keeps none of the properties in force.'),
  timeoutSeconds,
});
/** The changes to make to a deployed stream. */
export type StreamUpdate = z.infer<typeof streamUpdate>;

export const desiredStream = handover.extend({
  definition: z.string(),
  description: description.optional(),
  properties: properties.optional(),
  deploy: z.boolean().optional().describe('Whether it should run. True by default.'),
  keptData,
  timeoutSeconds,
});
/** The state that `apply` brings a stream to. */
export type DesiredStream = z.infer<typeof desiredStream>;

export const declaredStream = desiredStream.extend({
  name: z.string(),
  only: z
    .enum(['create', 'redefine'])
    .optional()
    .describe(
      '`create` refuses a name that is taken. `redefine` needs the stream to exist, and keeps its properties, its description and whether it runs.',
    ),
  replaces: z
    .string()
    .optional()
    .describe(
      'The `pendingDslText`, or else the `originalDslText`, that you read. If that differs by now, nothing is stored, and the answer is 409.',
    ),
});
/** A stream as `apply` takes it. */
export type DeclaredStream = z.infer<typeof declaredStream>;

export const streamChange = z
  .object({
    name: z.string(),
    action: z.enum(['create', 'deploy', 'update', 'undeploy', 'none']),
    version: z.number().optional().describe('The release that the change makes, if any.'),
    stages: z.array(
      z.object({
        label: z.string(),
        previousLabel: z.string().optional().describe('Set if the stage is renamed.'),
        change: z.enum(['add', 'remove', 'replace', 'scale', 'keep']),
        app: z.string(),
        version: z.string(),
        count: z.number(),
        previousCount: z.number(),
      }),
    ),
    drains: z
      .array(z.string())
      .describe('The destinations that are emptied first, with their producers paused.'),
    warnings: z.array(z.string()),
  })
  .meta({ id: 'StreamChange' });
/** What a command changed in a stream, or would change in a dry run. */
export type StreamChange = z.infer<typeof streamChange>;

export const streamExport = z.object({
  streams: z.array(
    z.object({
      name: z.string(),
      definition: z.string(),
      description: z.string(),
      properties: textProperties,
      deploy: z.boolean(),
    }),
  ),
  secrets: z.array(z.string()).describe('The secrets that must be set before these can be applied.'),
});
/** Streams to apply elsewhere, with references in place of their secrets. */
export type StreamExport = z.infer<typeof streamExport>;
