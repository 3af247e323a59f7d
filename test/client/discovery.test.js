// Discovery at size, under concurrent DDL, with awkward names, and across a dump.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { jsonOf, quoteName, seededRandom, startCluster, textOf } from '../lib/index.js';

const cluster = await startCluster({ 'mcpsql.rate_limit': 1_000_000, max_locks_per_transaction: 256 });
after(() => cluster.destroy());

await cluster.sql(`
  CREATE ROLE reader;
  ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
  ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader;
  CREATE TABLE anchor (id int PRIMARY KEY)`);
const key = await cluster.createKey('k', 'reader');

/** The text of every page, following the notices. */
async function pagesOf(secret, tool, args) {
  const pages = [];
  for (let next = {}; ; ) {
    const result = await cluster.call(secret, tool, { ...args, ...next });
    assert.ok(!result.isError, textOf(result));
    pages.push(textOf(result));
    if (result.content.length === 1) return pages;
    next = { after: JSON.parse(result.content[1].text.match(/^Truncated: .*"after": (".*")$/)[1]) };
  }
}

test('4,000 tables come in bounded pages, and 730 partitions as one entry', async () => {
  const names = Array.from({ length: 4000 }, (_, n) => `a_table_with_a_long_name_${n}`);
  await cluster.sql(`CREATE SCHEMA many; CREATE TABLE many.days (day int) PARTITION BY LIST (day);
    ${names.map((name) => `CREATE VIEW many.${name} AS SELECT 1 AS n`).join(';')};
    ${Array.from({ length: 730 }, (_, n) => `CREATE TABLE many.days_${n} PARTITION OF many.days FOR VALUES IN (${n})`).join(';')}`);

  const pages = await pagesOf(key, 'get_tables', { schemaName: 'many' });
  assert.ok(pages.length > 1 && pages.every((page) => Buffer.byteLength(page) <= 32 * 1024));
  assert.deepEqual(pages.join(', ').split(', '), [...names, 'days'].sort());
  const { tables } = jsonOf(await cluster.call(key, 'search_schema', { query: 'long name 3999' }));
  assert.equal(tables[0].table, 'many.a_table_with_a_long_name_3999');
});

test('a table of 1,600 columns is paged in order', async () => {
  const names = Array.from({ length: 1600 }, (_, n) => `c${1600 - n}`);
  await cluster.sql(`CREATE TABLE wide (${names.map((name) => `${name} int`)})`);
  const pages = await pagesOf(key, 'get_columns', { schemaName: 'public', tableName: 'wide' });
  assert.deepEqual(pages.flatMap((page) => JSON.parse(page)).map(({ Name }) => Name), names);
});

test('a column that many tables refer to names ten of them and counts the rest', async () => {
  await cluster.sql(`CREATE TABLE hub (id int PRIMARY KEY);
    ${Array.from({ length: 13 }, (_, n) => `CREATE TABLE spoke_${n} (id int REFERENCES hub)`).join(';')}`);
  const [{ Description }] = jsonOf(await cluster.call(key, 'get_columns', { tableName: 'hub' }));
  assert.equal(Description.match(/Relationship /g).length, 10);
  assert.match(Description, / and 3 more$/);
});

test('discovery neither reads a table nor waits for its lock', async () => {
  await cluster.sql('CREATE TABLE busy (id int PRIMARY KEY REFERENCES anchor)');
  const session = await cluster.session();
  await session.query('BEGIN; LOCK busy, anchor');
  assert.match(textOf(await cluster.call(key, 'get_tables', { schemaName: 'public' })), /\bbusy\b/);
  assert.equal(jsonOf(await cluster.call(key, 'get_columns', { tableName: 'busy' }))[0].IsPrimaryKey, true);
  assert.equal(jsonOf(await cluster.call(key, 'search_schema', { query: 'busy' })).joins.length, 1);
  await session.query('ROLLBACK');
});

test('random names are taken back as they were printed, on pages of one entry', async () => {
  const random = seededRandom();
  const name = () => random.string(random.int(1, 6), 'aAb1 ,.()"\'%/\\\n\té漢');
  const distinct = (count) => [...new Set(random.array(count, name))];
  await cluster.createDatabase('names');
  const options = { database: 'names' };
  const schemas = distinct(6);
  const made = schemas.flatMap((schema) => distinct(8).map((table) => [schema, table]));
  await cluster.sql(`
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
    ${schemas.map((schema) => `CREATE SCHEMA ${quoteName(schema)} AUTHORIZATION reader`).join(';')};
    ${made.map((parts, n) => `CREATE TABLE ${parts.map(quoteName).join('.')} (c${n} int)`).join(';')}`, [], options);
  const tight = await cluster.createKey('tight', 'reader', { max_result_size: 24 }, options);
  const roomy = await cluster.createKey('roomy', 'reader', {}, options);
  const entries = async (tool, args) =>
    (await pagesOf(tight, tool, args)).flatMap((page) => page.match(/"(?:[^"]|"")*"|[^, ][^,]*/g));

  const seen = [];
  for (const schemaName of await entries('get_schemas', {})) {
    for (const tableName of await entries('get_tables', { schemaName })) {
      seen.push(jsonOf(await cluster.call(roomy, 'get_columns', { schemaName, tableName }))[0].Name);
    }
  }
  const read = [];
  for (const { uri, name: label } of (await cluster.rpc(roomy, 'resources/list')).json.result.resources) {
    const { columns } = JSON.parse((await cluster.rpc(roomy, 'resources/read', { uri })).json.result.contents[0].text);
    assert.deepEqual(jsonOf(await cluster.call(roomy, 'get_columns', { tableName: label })), columns);
    assert.deepEqual(await cluster.query(roomy, `SELECT ${columns[0].Name} FROM ${label}`), []);
    read.push(columns[0].Name);
  }
  const expected = made.map((_, n) => `c${n}`).sort();
  assert.deepEqual(seen.sort(), expected);
  assert.deepEqual(read.sort(), expected);
});

test('any text is a question or a name, with an answer or a plain refusal', async () => {
  const random = seededRandom();
  const secret = await cluster.createKey('few', 'reader', { tables: ['public.anchor'] });
  for (let round = 0; round < 300; round++) {
    const text = random.string(random.pick([1, 3, 12, 70, 300]), random.pick(['anchorID_1 ."', 'aAİßⱥȺ漢。😀\u0301 "', 'a', 'Ⱥ']));
    assert.match(textOf(await cluster.call(secret, 'search_schema', { query: text })), /^\{"tables":\[|at least one word/);
    assert.match(textOf(await cluster.call(secret, 'get_columns', { tableName: text })), /^\[\{"Name"|SQLSTATE 42501/);
    const sql = `SELECT ${quoteName(text)} FROM anchor`;
    assert.match(textOf(await cluster.call(secret, 'execute_query_sql', { sql })), /^\[\]$|column ".*" does not exist/);
  }
});

test('tables that come and go meanwhile fail no call', async () => {
  await cluster.createDatabase('churn');
  const options = { database: 'churn' };
  await cluster.sql(`ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
    CREATE TABLE steady (id int PRIMARY KEY)`, [], options);
  const secret = await cluster.createKey('k', 'reader', {}, options);
  const each = (make) => Array.from({ length: 20 }, (_, n) => make(`brief_${n}`)).join(';');
  let churning = true;
  const churn = async () => {
    for (let round = 0; round < 40; round++) {
      await cluster.sql(`CREATE TYPE kind AS ENUM ('a'); ${each((t) => `CREATE TABLE ${t} (id int REFERENCES steady, k kind)`)}`, [], options);
      await cluster.sql(`${each((t) => `DROP TABLE ${t}`)}; DROP TYPE kind`, [], options);
    }
  };
  const ask = async (tool, args, pattern) => {
    while (churning) assert.match(textOf(await cluster.call(secret, tool, args)), pattern);
  };
  await Promise.all([
    churn().finally(() => (churning = false)),
    ask('get_tables', { schemaName: 'public' }, /steady$/),
    ask('get_columns', { tableName: 'steady' }, /^\[\{"Name":"id"/),
    ask('search_schema', { query: 'steady brief' }, /^\{"tables":\[\{/),
  ]);
  assert.equal(textOf(await cluster.call(secret, 'get_tables', { schemaName: 'public' })), 'steady');
});

test('names in a database that is not UTF-8', async () => {
  await cluster.createDatabase('latin', "TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
  const options = { database: 'latin' };
  await cluster.sql('CREATE TABLE "bücher" ("größe" int); GRANT SELECT ON "bücher" TO reader', [], options);
  const secret = await cluster.createKey('k', 'reader', {}, options);
  const read = async (uri) => (await cluster.rpc(secret, 'resources/read', { uri })).json;

  assert.equal(jsonOf(await cluster.call(secret, 'search_schema', { query: 'Größe' })).tables[0].table, 'public."bücher"');
  const [{ uri }] = (await cluster.rpc(secret, 'resources/list')).json.result.resources;
  assert.equal(uri, 'postgres://table/public/b%C3%BCcher');
  for (const spelling of [uri, decodeURI(uri)]) assert.match((await read(spelling)).result.contents[0].text, /größe/);
});

test('metadata survives a dump, though column numbers move', async () => {
  await cluster.createDatabase('original');
  await cluster.psql(`
    CREATE TABLE sales (gone int, buyer int, price int);
    ALTER TABLE sales DROP gone;
    CREATE TABLE buyers (id int);
    GRANT SELECT ON sales, buyers TO reader;
    SELECT mcpsql.describe('sales.price', synonyms => '{cost}'),
      mcpsql.add_relationship('bought', 'sales.buyer', 'buyers.id'),
      mcpsql.add_metric('revenue', 'sales', 'price', 'sum')`, { database: 'original' });
  await cluster.sql('CREATE DATABASE restored');
  await cluster.psql(await cluster.run('pg_dump', ['original']), { database: 'restored' });

  const search = async (database) =>
    textOf(await cluster.call(await cluster.createKey('k', 'reader', {}, { database }), 'search_schema', { query: 'cost' }));
  const original = await search('original');
  assert.match(original, /formula=price.*Synonyms: cost.*public.sales.buyer = public.buyers.id/);
  assert.equal(await search('restored'), original);
});
