// The tables of Spring Cloud Task and Spring Batch. They differ between versions of Spring Boot, so each version has
// a set of its own, under the prefix that SCDF uses. SCDF calls such a set a schema target.
import { type SchemaTarget, schemaTarget } from '../../../client/schemas/jobs.ts';
import { listOf, type Product, type TaskDatabase } from './database.ts';

/** Leaves the lower ids to the server, so that an app which draws its own never takes one of those. */
export const FIRST_DRAWN_TASK_ID = 1e12;
/** Each further set starts its ids this much higher, so that an id alone names a job execution. */
const IDS_PER_SET = 1e6;

export function prefixes(target: SchemaTarget) {
  const prefix = target === 'boot2' ? '' : `${target.toUpperCase()}_`;
  return { TASK: `${prefix}TASK_`, BATCH: `${prefix}BATCH_` };
}

export const STEP_COUNTS = {
  commitCount: 'commit_count',
  rollbackCount: 'rollback_count',
  readCount: 'read_count',
  writeCount: 'write_count',
  filterCount: 'filter_count',
  readSkipCount: 'read_skip_count',
  writeSkipCount: 'write_skip_count',
  processSkipCount: 'process_skip_count',
} as const;

/** Otherwise Spring counts in a table of one row. */
const usesSequences = (product: Product, target: SchemaTarget) =>
  product === 'postgresql' || (product === 'mariadb' && target !== 'boot2');

/** The sets that are complete. `TASK_BATCH` is created last. */
export async function existingTargets(database: TaskDatabase): Promise<SchemaTarget[]> {
  const names = schemaTarget.options.map((target) => `${prefixes(target).TASK}TASK_BATCH`);
  const rows = await database.rows(
    `select upper(table_name) as name from information_schema.tables
     where table_schema = ${database.isPostgres ? 'current_schema()' : 'database()'}
     and upper(table_name) in ${listOf(names)}`,
    ...names,
  );
  return schemaTarget.options.filter((_, at) => rows.some(({ name }) => name === names[at]));
}

function statements(product: Product, target: SchemaTarget, firstJobId: number): string[] {
  const { TASK, BATCH } = prefixes(target);
  const isPostgres = product === 'postgresql';
  const [time, long] = isPostgres ? ['timestamp', 'text'] : ['datetime(6)', 'longtext'];
  const text = 'varchar(2500)';
  const table = (name: string, columns: string, ...indexed: string[]) => {
    const create = `create table if not exists ${name} (${columns}`;
    if (!isPostgres)
      return [`${create}${indexed.map((column) => `, index (${column})`).join('')}) character set utf8mb4`];
    const index = (column: string) => `create index if not exists ${name}_${column} on ${name} (${column})`;
    return [`${create})`, ...indexed.map(index)];
  };
  const sequence = (name: string, first: number) =>
    usesSequences(product, target)
      ? [`create sequence if not exists ${name} start with ${first}${isPostgres ? '' : ' nocache'}`]
      : [
          ...table(name, 'ID bigint not null, UNIQUE_KEY char(1) primary key'),
          `insert ignore into ${name} values (${first - 1}, '0')`,
        ];
  const outcome = `VERSION bigint, CREATE_TIME ${time}, START_TIME ${time}, END_TIME ${time}, LAST_UPDATED ${time},
    STATUS varchar(10), EXIT_CODE ${text}, EXIT_MESSAGE ${text}`;
  const context = `bigint primary key, SHORT_CONTEXT ${text} not null, SERIALIZED_CONTEXT ${long}`;
  const counts = Object.values(STEP_COUNTS).map((column) => `${column} bigint`);
  const parameter =
    target === 'boot2'
      ? `KEY_NAME varchar(100), TYPE_CD varchar(6), STRING_VAL ${text}, DATE_VAL ${time}, LONG_VAL bigint,
         DOUBLE_VAL double precision`
      : `PARAMETER_NAME varchar(100), PARAMETER_TYPE varchar(100), PARAMETER_VALUE ${text}`;
  return [
    ...sequence(`${BATCH}${target === 'boot4' ? 'JOB_INSTANCE' : 'JOB'}_SEQ`, firstJobId),
    ...sequence(`${BATCH}JOB_EXECUTION_SEQ`, firstJobId),
    ...sequence(`${BATCH}STEP_EXECUTION_SEQ`, firstJobId),
    ...sequence(`${TASK}SEQ`, FIRST_DRAWN_TASK_ID),
    ...table(
      `${BATCH}JOB_INSTANCE`,
      `JOB_INSTANCE_ID bigint primary key, VERSION bigint, JOB_NAME varchar(100) not null,
       JOB_KEY varchar(32) not null, unique (JOB_NAME, JOB_KEY)`,
    ),
    ...table(
      `${BATCH}JOB_EXECUTION`,
      `JOB_EXECUTION_ID bigint primary key, JOB_INSTANCE_ID bigint not null, ${outcome},
       JOB_CONFIGURATION_LOCATION ${text}`,
      'JOB_INSTANCE_ID',
    ),
    ...table(
      `${BATCH}JOB_EXECUTION_PARAMS`,
      `JOB_EXECUTION_ID bigint not null, ${parameter}, IDENTIFYING char(1) not null`,
      'JOB_EXECUTION_ID',
    ),
    ...table(`${BATCH}JOB_EXECUTION_CONTEXT`, `JOB_EXECUTION_ID ${context}`),
    ...table(
      `${BATCH}STEP_EXECUTION`,
      `STEP_EXECUTION_ID bigint primary key, JOB_EXECUTION_ID bigint not null, STEP_NAME varchar(100) not null,
       ${outcome}, ${counts.join()}`,
      'JOB_EXECUTION_ID',
    ),
    ...table(`${BATCH}STEP_EXECUTION_CONTEXT`, `STEP_EXECUTION_ID ${context}`),
    ...table(
      `${TASK}EXECUTION`,
      `TASK_EXECUTION_ID bigint primary key, TASK_NAME varchar(512), EXTERNAL_EXECUTION_ID varchar(255),
       PARENT_EXECUTION_ID bigint, START_TIME ${time}, END_TIME ${time}, LAST_UPDATED ${time}, EXIT_CODE integer,
       EXIT_MESSAGE ${text}, ERROR_MESSAGE ${text}`,
      'EXTERNAL_EXECUTION_ID',
    ),
    ...table(
      `${TASK}EXECUTION_PARAMS`,
      `TASK_EXECUTION_ID bigint not null, TASK_PARAM ${long}`,
      'TASK_EXECUTION_ID',
    ),
    ...table(
      `${TASK}LOCK`,
      `LOCK_KEY char(36) not null, REGION varchar(100) not null, CLIENT_ID char(36), CREATED_DATE ${time} not null,
       ${target === 'boot4' ? `EXPIRED_AFTER ${time},` : ''} primary key (LOCK_KEY, REGION)`,
    ),
    ...table(
      `${TASK}TASK_BATCH`,
      'TASK_EXECUTION_ID bigint not null, JOB_EXECUTION_ID bigint not null',
      'TASK_EXECUTION_ID',
      'JOB_EXECUTION_ID',
    ),
  ];
}

/** Two sessions that create the same table at once would fail. Only the leading server creates any. */
let creating: Promise<unknown> = Promise.resolve();

/** Tables that exist already, such as SCDF's, are used as they are. */
export async function ensureTables(database: TaskDatabase, target: SchemaTarget): Promise<void> {
  if ((await existingTargets(database)).includes(target)) return;
  const created = creating.then(async () => {
    const existing = await existingTargets(database);
    if (existing.includes(target)) return;
    for (const sql of statements(await database.product(), target, 1 + existing.length * IDS_PER_SET))
      await database.run(sql);
  });
  creating = created.catch(() => {});
  await created;
}

/** Draws an id as Spring Cloud Task does. */
export async function nextTaskId(database: TaskDatabase, target: SchemaTarget): Promise<number> {
  const name = `${prefixes(target).TASK}SEQ`;
  const product = await database.product();
  const counts = !usesSequences(product, target);
  if (counts) await database.run(`update ${name} set ID = last_insert_id(ID + 1)`);
  const next = counts ? 'last_insert_id()' : `nextval(${database.isPostgres ? `'${name}'` : name})`;
  return Number((await database.rows(`select ${next} as id`))[0]!.id);
}
