// How often search_schema finds the tables of a real question, on defog's sql-eval set.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { dataPath, jsonOf, needsData, quoteLiteral, startCluster } from '../lib/index.js';

const DATABASES = ['broker', 'car_dealership', 'derm_treatment', 'ewallet'];
const FILES = {
  'instruct_basic_postgres.csv': 'db_name, category, question, query',
  'instruct_advanced_postgres.csv': 'db_name, category, question, instructions, query, full_instructions',
};

async function load(cluster) {
  for (const name of DATABASES) {
    await cluster.psql('', { args: ['-c', `CREATE SCHEMA ${name}; SET search_path = ${name}`, '-f', dataPath(`defog/${name}.sql`)] });
  }
  await cluster.psql(`
    CREATE ROLE reader;
    GRANT USAGE ON SCHEMA ${DATABASES}, consumer_div TO reader;
    GRANT SELECT ON ALL TABLES IN SCHEMA ${DATABASES}, consumer_div TO reader;
    CREATE TABLE questions (db_name text, category text, question text, instructions text, query text, full_instructions text);
    ${Object.entries(FILES)
      .map(([file, columns]) => `\\copy questions (${columns}) FROM ${quoteLiteral(dataPath('defog', file))} CSV HEADER`)
      .join('\n')}`);

  // One query has alternatives in braces, and is no SQL.
  return cluster.sql("SELECT * FROM questions WHERE query NOT LIKE '%{%'");
}

/** The tables that the server finds in a query; in the first, where several are right. */
async function tablesOf(cluster, { db_name: schema, query }) {
  const rows = await cluster.sql(`
    SET LOCAL search_path = ${schema};
    DROP VIEW IF EXISTS pg_temp.gold;
    CREATE TEMP VIEW gold AS SELECT FROM (${query.split(';')[0]}\n) AS answer;
    SELECT table_schema || '.' || table_name AS name FROM information_schema.view_table_usage WHERE view_name = 'gold'
      AND to_regnamespace(view_schema) = pg_my_temp_schema()`);
  assert.ok(rows.length > 0, query);
  return rows.map(({ name }) => name);
}

test('every table of the gold query is among the first five, for 85% of the questions', needsData('defog'), async (t) => {
  const cluster = await startCluster();
  t.after(() => cluster.destroy());
  const questions = await load(cluster);
  const key = await cluster.createKey('reader', 'reader');

  let hits = 0;
  for (const row of questions) {
    const found = jsonOf(await cluster.call(key, 'search_schema', { query: row.question })).tables.map(({ table }) => table);
    const missing = (await tablesOf(cluster, row)).filter((table) => !found.includes(table));
    assert.ok(found.length <= 5);
    if (missing.length === 0) hits++;
    else if (process.env.VERBOSE) t.diagnostic(`${row.question}\n  lacks ${missing}\n  has ${found}`);
  }
  t.diagnostic(`recall at five: ${hits} of ${questions.length} questions (${((100 * hits) / questions.length).toFixed(1)}%)`);
  assert.equal(questions.length, 103);
  assert.ok(hits >= 0.85 * questions.length);
});
