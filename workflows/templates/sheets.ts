// The workbook's sheets and columns, with the help that the template shows for each.

export interface ColumnHelp {
  help: string;
  choices?: readonly string[];
}

export const DATABASES = ['postgres', 'mysql', 'sqlite', 'delta', 'iceberg'] as const;
export const FILES = ['csv', 'json', 'parquet', 'excel'] as const;

const text = (help: string): ColumnHelp => ({ help });
const flag = (help: string): ColumnHelp => ({ help, choices: ['Y', 'N'] });

const tables = (sources: readonly string[], rangeTypes: readonly string[]) => ({
  source_connection: text('A name from connections.yaml.'),
  source_type: { help: 'The kind of source.', choices: sources },
  source_db: text("The database, if it is not the connection's own. For a file, its directory."),
  source_table: text('The table, or the name of the file.'),
  target_connection: text('A name from connections.yaml.'),
  target_type: { help: 'The kind of database.', choices: DATABASES },
  target_db: text("The database, if it is not the connection's own."),
  target_table: text('The table. It also names the workflow.'),
  row_filter_expression: text('A SQL condition. Only the rows that meet it are loaded.'),
  load_type: { help: 'Whether each run takes every row, or the new ones.', choices: ['incremental', 'full'] },
  log_driven_type: { help: 'What a range is.', choices: rangeTypes },
  upstream: text('The workflow whose jobs this one follows.'),
  depends_on: text('Workflows that must have loaded a range first, between commas.'),
  default_start: text('Where the first range starts: a time such as 2025-03-01, or an id.'),
});

const columns = {
  source_table: text('As in the sheet of tables.'),
  target_table: text('As in the sheet of tables.'),
  source_column: text('The column to read.'),
  target_column: text('Its name in the target. By default the same.'),
  extra_column_expression: text('SQL for the source that computes the value, in place of source_column.'),
};

export const SHEETS = {
  ods_etl_config: {
    ...tables([...DATABASES, ...FILES], ['timewindow', 'auto_inc_id', 'upstream']),
    partition_format: text('Such as year/month/day. Each part becomes a column.'),
    time_format: text('Empty, or YYYY-MM-DD hh:mm:ss. Convert any other form with extra_column_expression.'),
    period: text('The minutes in a time window. 1440 is a day.'),
  },
  ods_config: {
    ...columns,
    column_type: text("The type in the staging table. Leave all of a table's empty to keep the source's."),
    column_description: text('Becomes a comment.'),
    is_PK: flag('It identifies a row in the quality log.'),
    is_nullable: flag('With N, rows where it is NULL are kept out.'),
    incremental_column: flag('It says which range a row belongs to.'),
  },
  dwd_etl_config: {
    ...tables(DATABASES, ['upstream']),
    fact_or_dim: { help: 'A fact table, or a dimension.', choices: ['fact', 'dim'] },
    slow_changing: flag('The dimension keeps its history.'),
  },
  dwd_config: {
    ...columns,
    source_column_description: text('Becomes a comment.'),
    target_column_type: text('The type in the warehouse.'),
    partition_column: { help: 'Not supported: partition the table in its database.', choices: ['N'] },
    logic_primary_column: flag('It is part of the business key.'),
    join_db_connection: text("Where the dimension is. By default the target's."),
    join_db_type: { help: "By default the target's.", choices: DATABASES },
    join_db: text("By default the target's."),
    join_table: text('The dimension in which the value is looked up.'),
    join_on: text(
      "The dimension's column that equals the value. For a key of several, repeat the target_column.",
    ),
    join_table_column: text("The dimension's column that is stored. By default dim_key."),
    create_dim_mode: { help: 'A fact never adds to a dimension.', choices: ['never'] },
    business_create_time: flag('When it happened. A fact gets the versions of that time.'),
    business_update_time: flag('When it last changed. The latest row wins.'),
    ignore_changing_column: flag('A change to it makes no new version.'),
    quality_check_rules: text('Names of rules, between commas.'),
  },
} satisfies Record<string, Record<string, ColumnHelp>>;

export type SheetName = keyof typeof SHEETS;
export type ColumnName = { [Sheet in SheetName]: keyof (typeof SHEETS)[Sheet] }[SheetName];
export type FilledSheets = Partial<Record<SheetName, Partial<Record<ColumnName, string>>[]>>;
