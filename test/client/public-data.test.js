// Real databases and queries give through mcpsql what psql gives the same role.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';

import { dataPath, needsData, quoteLiteral, startCluster, textOf } from '../lib/index.js';

const LIMITS = { max_rows: 100_000, max_result_size: 16 << 20, rate_limit: 100_000 };
const USER_SCHEMAS = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema|mcpsql)'";

let cluster;
before(async () => {
  cluster = await startCluster({ timezone: 'Asia/Tokyo' });
  await cluster.sql('CREATE ROLE reader');
});
after(() => cluster.destroy());

/** Lets "reader" read a database. Resolves to a key without a table list and one with. */
async function open(database) {
  await cluster.psql(`
    SELECT format('GRANT USAGE ON SCHEMA %I TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA %1$I TO reader', nspname)
    FROM (${USER_SCHEMAS}) AS schemas \\gexec
    ANALYZE;
    CREATE EXTENSION mcpsql`, { database });
  const tables = (await cluster.sql(USER_SCHEMAS, [], { database })).map(({ nspname }) => `${nspname}.*`);
  return [
    await cluster.createKey('unlisted', 'reader', LIMITS, { database }),
    await cluster.createKey('listed', 'reader', { ...LIMITS, tables }, { database }),
  ];
}

async function load(database, ...files) {
  await cluster.sql(`CREATE DATABASE ${database}`);
  await cluster.psql('', { database, args: files.flatMap((file) => ['-f', dataPath(file)]) });
}

/** Parses JSON with each number kept as its text, so that every digit counts. */
const parseExactly = (text) =>
  JSON.parse(text.replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.eE+-]*)/g, (all, number) => (number ? `"number ${number}"` : all)));

/** The rows as psql shows their to_json(). */
async function expectedRows(database, query) {
  const output = await cluster.psql(`SET ROLE reader; SELECT to_json(answer) FROM (${query.replace(/;\s*$/, '')}\n) AS answer`, { database });
  return output.split('\n').filter(Boolean).map(parseExactly);
}

async function call(key, tool, args) {
  const result = await cluster.call(key, tool, args);
  assert.ok(!result.isError && result.content.length === 1, `${JSON.stringify(args)}: ${result.content.at(-1).text}`);
  return parseExactly(textOf(result));
}

/** Rows as text, which also tells the order of their columns. */
const lines = (rows) => rows.map((row) => JSON.stringify(row));

async function checkQuery(database, keys, sql) {
  const expected = lines(await expectedRows(database, sql));
  for (const key of keys) assert.deepEqual(lines(await call(key, 'execute_query_sql', { sql })), expected);
  return expected;
}

async function checkRelations(t, database, count) {
  const keys = await open(database);
  const relations = await cluster.sql(`SELECT oid::regclass::text AS name, relispartition FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v', 'm') ORDER BY 1`, [], { database });
  assert.ok(relations.length >= count);
  for (const { name, relispartition } of relations) {
    await t.test(name, async () => {
      const expected = await checkQuery(database, keys, `SELECT * FROM ${name}`);
      if (relispartition) return;
      const { value } = await call(keys[1], 'read_records', { entity: name, first: -1 });
      assert.deepEqual(lines(value).sort(), expected.sort());
    });
  }
}

test('every table and view of Pagila', needsData('pagila'), async (t) => {
  await load('pagila', 'pagila/pagila-schema.sql', 'pagila/pagila-data.sql');
  await cluster.psql('REFRESH MATERIALIZED VIEW rental_by_category', { database: 'pagila' });
  await checkRelations(t, 'pagila', 23);
});

test('every table of Chinook', needsData('chinook'), async (t) => {
  await cluster.psql('', { args: ['-f', dataPath('chinook/chinook.sql')] });
  await checkRelations(t, 'chinook_serial', 11);
});

describe('the defog queries', needsData('defog'), () => {
  /** Those with alternatives in braces are no SQL. */
  async function queriesOf(database) {
    const copy = (file, columns) =>
      `\\copy questions (db_name, category, question, ${columns}) FROM ${quoteLiteral(dataPath('defog', file))} CSV HEADER`;
    return JSON.parse(await cluster.psql(`
      CREATE TEMP TABLE questions (db_name text, category text, question text, query text, hint text, hints text);
      ${copy('instruct_basic_postgres.csv', 'query')}
      ${copy('instruct_advanced_postgres.csv', 'hint, query, hints')}
      SELECT json_agg(questions) FROM questions WHERE db_name = '${database}' AND query !~ '[{]'`));
  }

  for (const database of ['broker', 'car_dealership', 'derm_treatment', 'ewallet']) {
    test(database, async (t) => {
      await load(database, `defog/${database}.sql`);
      const keys = await open(database);
      for (const { question, query } of await queriesOf(database)) {
        // Some questions have several answers.
        for (const sql of query.split(/(?<=;)\s*(?=\w)/)) await t.test(question.slice(0, 60), () => checkQuery(database, keys, sql));
      }
    });
  }
});
