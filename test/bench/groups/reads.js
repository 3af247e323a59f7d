// Reads in SQL and through the record tools.
import assert from 'node:assert/strict';

import { jsonOf } from '../../lib/index.js';
import { againstPeers, defineTools, FEW_ITEMS, ITEMS, ONE_ROW, slice, speedup, sqlPeers } from './common.js';

/** Checks one whole answer against the server's own JSON, then lets all four run the query. */
async function compareSql({ cluster, db, compare }, work) {
  const { sql } = work;
  const sample = sql.replace(/<<n(.*?)>>/g, (_, offset) => 7 + Number(offset));
  assert.deepEqual(await cluster.query(db.key.secret, sample), await db.value(`SELECT json_agg(answer) FROM (${sample}) AS answer`));
  return compare({ mcpsql: db.mcpsql('execute_query_sql', { sql }), ...sqlPeers(db, sql), pgbench: db.pgbench(sql) }, work);
}

const core = (title, work, clients, goals) => async (bench) => {
  bench.title(title);
  const { mcpsql, ...others } = await compareSql(bench, { ...work, clients, seconds: 1.5 });
  for (const name of ['Toolbox', 'DBHub', 'pgbench']) bench.target(`Against ${name}`, speedup(mcpsql, others[name]), { min: goals[name] });
};

export const sql = {
  'one-client': core('SQL, one row, one client', ONE_ROW, 1, { Toolbox: 2.5 }),
  'one-row': core('SQL, one row, eight clients', ONE_ROW, 8, { Toolbox: 4.5, pgbench: 0.8 }),
  '100-rows': core('SQL, 100 rows, eight clients', slice(100), 8, { Toolbox: 10, pgbench: 0.9 }),
  // With a sum for a bound, no part of the work is kept from call to call.
  '100-rows-anew': core('SQL, 100 rows, parsed and planned each time',
    { ...slice(100), sql: 'SELECT * FROM items WHERE id BETWEEN <<n>> AND <<n>> + 99' }, 8, { Toolbox: 2 }),
  '1000-rows': core('SQL, 1,000 rows, eight clients', slice(1000), 8, { Toolbox: 15, pgbench: 1.3 }),
};

const shape = (title, rows, from) => async (bench) => {
  bench.title(title);
  const results = await compareSql(bench, { ...slice(rows, { from, size: FEW_ITEMS }), seconds: 0.4 });
  againstPeers(bench.target, results.mcpsql, results);
};

export const shapes = {
  wide: shape('20 rows of 100 columns', 20, 'wide'),
  text: shape('20 rows of 4 kB text with quotes and non-ASCII', 20, 'texts'),
  jsonb: shape('100 rows of jsonb', 100, 'documents'),
  arrays: shape('100 rows of arrays', 100, 'arrays'),
  numerics: shape('100 rows of numerics', 100, 'numbers'),
  join: shape('20 rows from a join of three tables', 20, `(SELECT o.id, c.customer, i.name, i.price FROM orders AS o
    JOIN customers AS c ON c.id = o.customer_id JOIN items AS i ON i.id = o.item_id) AS joined`),
};

export const large = {
  async '100000-rows'(bench) {
    const { db, title, compare, target } = bench;
    title('SQL, 100,000 rows');
    const tenth = slice(10_000);
    // Without what earlier lines left in the heap, the peak is this call's.
    await bench.server.stopExecutors();
    await compare({ 'mcpsql, 10,000 rows': db.mcpsql('execute_query_sql', { sql: tenth.sql }) }, { ...tenth, clients: 1, calls: 20 });
    const results = await compareSql(bench, { ...slice(100_000), clients: 1, calls: 5 });
    const { mcpsql, 'mcpsql, 10,000 rows': small } = results;
    againstPeers(target, mcpsql, results);
    target('Time per row against 10,000 rows', mcpsql.p50 / small.p50 / 10, { max: 1.25 });
    target('Memory per row against 10,000 rows', mcpsql.memory / small.memory / 10, { max: 1.25 });
    target('Peak memory against the reply', mcpsql.memory / mcpsql.bytes, { max: 3 });
  },

  async 'million-rows'({ db, title, compare, target }) {
    title('SELECT * of a million rows, default limits');
    const key = await db.createKey('capped', { max_rows: null, max_result_size: null });
    const { mcpsql } = await compare({ mcpsql: db.mcpsql('execute_query_sql', { sql: 'SELECT * FROM items' }, { key }) },
      { clients: 1, calls: 20, expect: ['Item ', 'Truncated:'] });
    target('Slowest answer', mcpsql.p99, { max: 50, unit: 'ms' });
  },
};

const byKey = (text, tool, args) => async ({ db, title, compare, target }) => {
  title(text);
  await defineTools(db);
  const { mcpsql, Toolbox } = await compare({
    mcpsql: db.mcpsql(tool, args),
    Toolbox: db.toolbox('item_by_id', { id: '<<n>>' }),
    DBHub: db.dbhub('item_by_id', { id: '<<n>>' }),
    pgbench: db.pgbench(ONE_ROW.sql, 'prepared'),
  }, ONE_ROW);
  target("Against Toolbox's named tool", speedup(mcpsql, Toolbox), { min: 3 });
};

export const records = {
  'by-key': byKey('read_records by key, eight clients', 'read_records', { entity: 'items', filter: 'id eq <<n>>' }),
  'custom-tool': byKey('Custom tool by key, eight clients', 'item_by_id', { id: '<<n>>' }),

  async paging({ cluster, db, title, compare, target }) {
    title('Pages of 100 from a million rows');
    let after;
    for (const first of [100_000, 100_000, 100_000, 100_000, 99_900]) {
      ({ after } = jsonOf(await cluster.call(db.key.secret, 'read_records', { entity: 'items', first, after })));
    }
    const page = (number, args) => ({
      ...db.mcpsql('read_records', { entity: 'items', ...args }),
      work: { expect: [`Item ${100 * number - 99}.`, `Item ${100 * number}.`] },
    });
    const results = await compare({ 'Page 1': page(1), 'Page 5,000': page(5000, { after }) }, { seconds: 0.5 });
    target('Cost of page 5,000 against page 1', speedup(results['Page 1'], results['Page 5,000']), { max: 1.5 });
  },

  async aggregate({ db, title, compare, target }) {
    title(`A sum over ${ITEMS.toLocaleString('en')} rows`);
    const query = 'SELECT sum(price) FROM items';
    const { mcpsql, pgbench } = await compare({
      mcpsql: db.mcpsql('aggregate_records', { entity: 'items', function: 'sum', field: 'price' }),
      pgbench: db.pgbench(query),
    }, { clients: 1, calls: 5, expect: [await db.value(query)] });
    target('Time against plain SQL', mcpsql?.p50 / pgbench?.p50, { max: 1.1 });
  },
};
