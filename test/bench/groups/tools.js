// Every tool through every interface, small and large, with eight clients.
import { textOf } from '../../lib/index.js';
import { againstPeers, defineTools, ONE_ROW, slice, sqlPeers } from './common.js';

const INTERFACES = { Legacy: 'legacy', Modern: 'modern', 'Unix socket': 'socket', TLS: 'tls' };
const MANY_ROWS = slice(1000);
const UPDATE = 'UPDATE few_items SET quantity = quantity + 1 WHERE id = <<n>> RETURNING name';
const GROUPED = 'SELECT name, sum(price) FROM items WHERE id BETWEEN <<n>> AND <<n+999>> GROUP BY name ORDER BY 2 DESC';
const BETWEEN = 'id ge <<n>> and id le <<n+999>>';
const FEW = { range: 10_000, expect: ['Item <<n>>.'] };

/** `peers` makes the contenders that can do the same. */
const line = (text, tool, args, work, peers) => async ({ db, title, compare, target }) => {
  title(text);
  await defineTools(db);
  const results = await compare({
    ...Object.fromEntries(Object.entries(INTERFACES).map(([name, via]) => [name, db.mcpsql(tool, args, { via })])),
    ...(tool !== 'tools/list' && { 'mcpsql.call': db.sqlCall(tool, args) }),
    ...peers?.(db),
  }, { seconds: 0.12, ...work });
  againstPeers(target, results.Legacy, results);
};

const dbhubSearch = (db, type, more) => db.dbhub('search_objects', { object_type: type, detail_level: 'names', ...more });

const columns = (table, last) => line(`get_columns of ${table}`, 'get_columns', { schemaName: 'public', tableName: table }, { expect: [last] },
  (db) => ({
    Toolbox: db.toolbox('list_tables', { table_names: table }),
    DBHub: dbhubSearch(db, 'column', { schema: 'public', table, detail_level: 'summary' }),
  }));

export const tools = {
  list: line('tools/list', 'tools/list', {}, { expect: ['item_by_id'] },
    (db) => ({ Toolbox: db.toolbox('tools/list'), DBHub: db.dbhub('tools/list') })),
  get_schemas: line('get_schemas', 'get_schemas', {}, { expect: ['public'] },
    (db) => ({ Toolbox: db.toolbox('list_schemas'), DBHub: dbhubSearch(db, 'schema') })),
  get_tables: line('get_tables', 'get_tables', { schemaName: 'public' }, { expect: ['arrays', 'wide'] },
    (db) => ({ DBHub: dbhubSearch(db, 'table', { schema: 'public' }) })),
  get_columns: columns('items', 'note'),
  'get_columns-large': columns('wide', 'column_98'),
  search_schema: line('search_schema', 'search_schema', { query: 'customers' }, { expect: ['customers'] },
    (db) => ({ DBHub: dbhubSearch(db, 'table', { pattern: '%customers%', detail_level: 'full' }) })),
  describe_entities: line('describe_entities', 'describe_entities', {}, { expect: ['arrays', 'column_98'] }),
  explain_sql: line('explain_sql', 'explain_sql', { sql: ONE_ROW.sql }, { ...ONE_ROW, expect: ['items_pkey'] },
    (db) => sqlPeers(db, `EXPLAIN ${ONE_ROW.sql}`)),

  execute_query_sql: line('execute_query_sql, one row', 'execute_query_sql', { sql: ONE_ROW.sql }, ONE_ROW),
  'execute_query_sql-large': line('execute_query_sql, 1,000 rows', 'execute_query_sql', { sql: MANY_ROWS.sql }, MANY_ROWS),
  read_records: line('read_records, one row', 'read_records', { entity: 'items', filter: 'id eq <<n>>' }, ONE_ROW),
  'read_records-large': line('read_records, 1,000 rows', 'read_records', { entity: 'items', filter: BETWEEN, first: 1000 }, MANY_ROWS),
  custom: line('Custom tool, one row', 'item_by_id', { id: '<<n>>' }, ONE_ROW),
  'custom-large': line('Custom tool, 1,000 rows', 'items_between', { low: '<<n>>', high: '<<n+999>>' }, MANY_ROWS),
  execute_entity: line('execute_entity, one row', 'execute_entity',
    { entity: 'items_from', parameters: { first_id: '<<n>>', how_many: 1 } }, ONE_ROW,
    (db) => sqlPeers(db, 'SELECT * FROM items_from(<<n>>, 1)')),
  'execute_entity-large': line('execute_entity, 1,000 rows', 'execute_entity',
    { entity: 'items_from', parameters: { first_id: '<<n>>', how_many: 1000 } }, MANY_ROWS),
  aggregate_records: line('aggregate_records, one row', 'aggregate_records',
    { entity: 'items', function: 'max', field: 'name', filter: 'id eq <<n>>' }, ONE_ROW,
    (db) => sqlPeers(db, 'SELECT max(name) FROM items WHERE id = <<n>>')),
  'aggregate_records-large': line('aggregate_records, 1,000 groups', 'aggregate_records',
    { entity: 'items', function: 'sum', field: 'price', filter: BETWEEN, groupby: ['name'], first: 1000 }, MANY_ROWS,
    (db) => sqlPeers(db, GROUPED)),

  execute_dml_sql: line('execute_dml_sql', 'execute_dml_sql', { sql: UPDATE }, FEW),
  create_record: line('create_record', 'create_record', { entity: 'events', data: { name: 'Item <<n>>.' } }, FEW),
  update_record: line('update_record', 'update_record', { entity: 'few_items', keys: { id: '<<n>>' }, fields: { quantity: 1 } }, FEW),

  delete_record: (bench) => line('delete_record', 'delete_record', { entity: 'scratch', keys: { id: '<<serial>>' } }, {
    expect: ['success', '<<serial>>'],
    before: ({ seconds }) => bench.db.sql('INSERT INTO scratch SELECT generate_series(1, $1) ON CONFLICT DO NOTHING', [Math.ceil(40_000 * (seconds + 0.2))]),
  })(bench),

  async get_write_status(bench) {
    const { cluster, db } = bench;
    const { key } = db;
    await db.sql("SELECT mcpsql.alter_key($1, approval => 'review')", [key.name]);
    const queued = await cluster.call(key.secret, 'execute_dml_sql', { sql: 'DELETE FROM few_items WHERE id = 1' });
    await db.sql("SELECT mcpsql.alter_key($1, approval => 'none')", [key.name]);
    const writeId = Number(textOf(queued).match(/writeId=(\d+)/)[1]);
    await line('get_write_status', 'get_write_status', { writeId }, { expect: ['Pending approval'] })(bench);
  },
};
