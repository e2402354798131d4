// Writes the part of Spark Connect's protocol that Millrace uses, from the .proto files in Spark's own jar.
// Run `npx tsx scripts/spark-protocol.ts` after changing the list below or the version of Spark in its test rig.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import protobuf from 'protobufjs';
import { SPARK_VERSION, sparkHome } from '../test/services/rigs/spark.ts';

const OUTPUT = 'workflows/engines/spark/connect/protocol.json';
const SESSION = 'sessionId userContext clientType';
const SAME_SESSION = `${SESSION} clientObservedServerSideSessionId`;
/** The members that are kept of each message and of the service. What a kept message nests is dropped unless it is listed. */
const USED: Record<string, string> = {
  SparkConnectService: 'ExecutePlan Config Interrupt ReleaseSession FetchErrorDetails',
  UserContext: 'userId',
  ExecutePlanRequest: `${SAME_SESSION} plan`,
  ExecutePlanResponse: 'arrowBatch executionProgress checkpointCommandResult observedMetrics',
  'ExecutePlanResponse.ArrowBatch': 'data',
  'ExecutePlanResponse.ExecutionProgress': 'stages',
  'ExecutePlanResponse.ExecutionProgress.StageInfo': 'numTasks numCompletedTasks',
  'ExecutePlanResponse.ObservedMetrics': 'values',
  ConfigRequest: `${SAME_SESSION} operation`,
  'ConfigRequest.Operation': 'set getOption unset',
  'ConfigRequest.Set': 'pairs',
  'ConfigRequest.GetOption': 'keys',
  'ConfigRequest.Unset': 'keys',
  ConfigResponse: 'serverSideSessionId pairs',
  KeyValue: 'key value',
  InterruptRequest: `${SESSION} interruptType`,
  'InterruptRequest.InterruptType': '',
  InterruptResponse: 'interruptedIds',
  ReleaseSessionRequest: SESSION,
  ReleaseSessionResponse: '',
  FetchErrorDetailsRequest: `${SESSION} errorId`,
  FetchErrorDetailsResponse: 'errors',
  'FetchErrorDetailsResponse.Error': 'message',
  Plan: 'root command',
  Relation: 'common sql limit read cachedRemoteRelation collectMetrics',
  RelationCommon: 'planId',
  SQL: 'query',
  Limit: 'input limit',
  Read: 'dataSource',
  'Read.DataSource': 'format schema options paths',
  CachedRemoteRelation: 'relationId',
  CollectMetrics: 'input name metrics',
  Expression: 'expressionString',
  'Expression.ExpressionString': 'expression',
  'Expression.Literal': 'long',
  Command:
    'writeOperation writeOperationV2 createDataframeView checkpointCommand removeCachedRemoteRelationCommand',
  WriteOperation: 'input source path table mode options',
  'WriteOperation.SaveTable': 'tableName saveMethod',
  'WriteOperation.SaveTable.TableSaveMethod': '',
  'WriteOperation.SaveMode': '',
  WriteOperationV2: 'input tableName provider options mode overwriteCondition',
  'WriteOperationV2.Mode': '',
  CreateDataFrameViewCommand: 'input name replace',
  CheckpointCommand: 'relation local eager storageLevel',
  CheckpointCommandResult: 'relation',
  RemoveCachedRemoteRelationCommand: 'relation',
  StorageLevel: 'useDisk useMemory replication',
};

interface Definition {
  fields?: Record<string, unknown>;
  methods?: Record<string, unknown>;
  values?: unknown;
  oneofs?: Record<string, { oneof: string[] }>;
  nested?: Record<string, Definition>;
}

function usedOf(definitions: Record<string, Definition> = {}, prefix = ''): Record<string, Definition> {
  const kept = Object.entries(definitions).filter(([name]) => Object.hasOwn(USED, prefix + name));
  return Object.fromEntries(
    kept.map(([name, { fields, methods, values, oneofs = {}, nested }]) => {
      const members = USED[prefix + name]!.split(' ').filter(Boolean);
      const pick = (all?: Record<string, unknown>) =>
        all && Object.fromEntries(members.map((member) => [member, all[member]]));
      const choices = Object.entries(oneofs)
        .map(
          ([key, { oneof }]) => [key, { oneof: oneof.filter((field) => members.includes(field)) }] as const,
        )
        .filter(([, { oneof }]) => oneof.length > 0);
      const inner = usedOf(nested, `${prefix}${name}.`);
      return [
        name,
        {
          fields: pick(fields),
          methods: pick(methods),
          values,
          ...(choices.length > 0 && { oneofs: Object.fromEntries(choices) }),
          ...(Object.keys(inner).length > 0 && { nested: inner }),
        },
      ];
    }),
  );
}

const jar = readFileSync(join(await sparkHome(), 'jars', `spark-connect_2.13-${SPARK_VERSION}.jar`));
const root = new protobuf.Root();
for (const file of Object.values(unzipSync(jar, { filter: ({ name }) => /^spark\/.*\.proto$/.test(name) })))
  protobuf.parse(Buffer.from(file).toString(), root);
const { nested } = root.lookup('spark.connect')!.toJSON() as Definition;
const origin = `An extract of the Spark Connect protocol of Apache Spark ${SPARK_VERSION}, written by scripts/spark-protocol.ts. Copyright The Apache Software Foundation (https://www.apache.org/), under the Apache License 2.0.`;
writeFileSync(
  OUTPUT,
  JSON.stringify({ origin, nested: { spark: { nested: { connect: { nested: usedOf(nested) } } } } }),
);
execFileSync('npx', ['oxfmt', OUTPUT]);
