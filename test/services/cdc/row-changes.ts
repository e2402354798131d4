// Change events of a table, for the tests of the sinks.
const TABLE = JSON.stringify({
  key: ['id'],
  columns: [
    ['id', 'integer'],
    ['version', 'integer'],
    ['body', 'text'],
  ],
});

export const rowChange = (op: string, row?: object, schema = 'public') => ({
  payload: {
    op,
    [op === 'd' ? 'before' : 'after']: row,
    source: { connector: 'postgresql', schema, table: 'orders' },
  },
  headers: { cdc_table: TABLE },
});

/** These leave one row: `{id: 2, version: 10, body: 'kept'}`. */
export const ROW_CHANGES = [
  rowChange('d', { id: 9 }),
  rowChange('r', { id: 1, version: 1, body: 'truncated' }),
  rowChange('t'),
  rowChange('c', { id: 2, version: 1, body: 'kept' }),
  rowChange('c', { id: 3, version: 1, body: 'deleted' }),
  rowChange('u', { id: 2, version: 10 }),
  rowChange('d', { id: 3 }),
];
