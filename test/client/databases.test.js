// Databases and the extension come and go while mcpsql serves them.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { jsonOf, rpc, startCluster, textOf, waitUntil } from '../lib/index.js';

let cluster, home;
before(async () => {
  cluster = await startCluster({ 'mcpsql.max_workers': 2, 'mcpsql.queue_timeout': '20s' });
  await cluster.sql('CREATE ROLE reader');
  home = await cluster.createKey('home', 'reader');
});
after(() => cluster.destroy());

const statusOf = async (key, url = cluster.url) => (await rpc(url, key, 'tools/list')).status;
const databaseOf = async (key) => (await cluster.query(key, 'SELECT current_database() AS d'))[0].d;

async function createKey(database) {
  const sql = `SELECT mcpsql.create_key('k', 'reader', functions => '{pg_sleep}', rate_limit => 1000000)`;
  return (await cluster.psql(sql, { database })).trim();
}

/** Makes a database and returns its key, with an executor left idle in it. */
async function servedDatabase(database, clauses) {
  await cluster.createDatabase(database, clauses);
  const key = await createKey(database);
  assert.equal(await databaseOf(key), database);
  return key;
}

/** Starts a call that sleeps, and resolves to `{reply}` once it does. */
async function startSleeping(key) {
  const reply = cluster.rpc(key, 'tools/call', { name: 'execute_query_sql', arguments: { sql: 'SELECT pg_sleep(25)' } });
  await waitUntil(() => cluster.value(`SELECT true FROM pg_stat_activity WHERE wait_event = 'PgSleep'`));
  return { reply };
}

test('an idle executor gives way to DROP DATABASE', async () => {
  const key = await servedDatabase('dropped');
  await cluster.sql('DROP DATABASE dropped');
  assert.equal(await statusOf(key), 401);

  await cluster.createDatabase('dropped');
  assert.equal(await statusOf(key), 401);
  assert.equal(await databaseOf(await createKey('dropped')), 'dropped');
});

test('a database can be dropped under a stream of calls', async () => {
  const key = await servedDatabase('busy');
  const caller = async () => {
    while ((await statusOf(key)) !== 401);
  };
  await Promise.all([caller(), caller(), caller(), cluster.sql('DROP DATABASE busy')]);
  assert.equal(await databaseOf(home), 'postgres');
});

test('a running call holds up no other database, and yields to FORCE', async () => {
  const key = await servedDatabase('forced');
  const { reply } = await startSleeping(key);
  await cluster.sql('CREATE DATABASE unrelated');
  await cluster.sql('DROP DATABASE unrelated');

  await cluster.sql('DROP DATABASE forced WITH (FORCE)');
  const { json } = await reply;
  assert.ok(json.error ?? json.result.isError);
  assert.equal(await databaseOf(home), 'postgres');
});

test('a copy has the keys, inactive until it adopts them', async () => {
  const key = await servedDatabase('original');
  await cluster.sql('CREATE DATABASE copy TEMPLATE original');
  const copy = `${cluster.url}/copy`;
  assert.deepEqual([await statusOf(key), await statusOf(key, copy)], [200, 401]);
  assert.match(await cluster.psql('SELECT fix FROM mcpsql.doctor()', { database: 'copy' }), /adopt_keys/);

  assert.equal(await cluster.psql('SELECT mcpsql.adopt_keys()', { database: 'copy' }), '1\n');
  assert.equal(await statusOf(key, copy), 200);
  const rotated = await cluster.psql(`SELECT mcpsql.rotate_key('k')`, { database: 'copy' });
  assert.deepEqual([await databaseOf(key), await databaseOf(rotated.trim())], ['original', 'copy']);
});

test('a renamed database must adopt its keys', async () => {
  const key = await servedDatabase('maiden');
  await cluster.sql('ALTER DATABASE maiden RENAME TO married');
  assert.deepEqual([await statusOf(key), await statusOf(key, `${cluster.url}/married`)], [401, 401]);
  await cluster.psql('SELECT mcpsql.adopt_keys()', { database: 'married' });
  assert.equal(await statusOf(key, `${cluster.url}/married`), 200);
});

test('calls that wait for a locked database leave room for others', async () => {
  const key = await servedDatabase('locked');
  const session = await cluster.session();
  await session.query('BEGIN; ALTER DATABASE locked RENAME TO unlocked');
  const calls = Array.from({ length: 6 }, () => databaseOf(key));
  try {
    await waitUntil(() => cluster.value('SELECT count(*) = 6 FROM mcpsql.queue'));
    assert.equal(await databaseOf(home), 'postgres');
  } finally {
    await session.query('ROLLBACK');
  }
  assert.deepEqual(await Promise.all(calls), Array(6).fill('locked'));
});

test('a database that allows no connections is not served', async () => {
  const key = await servedDatabase('closed');
  await cluster.sql('ALTER DATABASE closed ALLOW_CONNECTIONS false');
  assert.equal(await statusOf(key), 401);
  await cluster.sql('ALTER DATABASE closed ALLOW_CONNECTIONS true');
  assert.equal(await statusOf(key), 200);
});

test('the extension can be dropped and created under a stream of calls', async () => {
  const database = 'reinstalled';
  let key = await servedDatabase(database);
  for (let round = 0; round < 3; round++) {
    const old = key;
    const caller = async () => {
      const params = { name: 'execute_query_sql', arguments: { sql: 'SELECT 1' } };
      while ((await cluster.rpc(old, 'tools/call', params)).status !== 401);
    };
    await Promise.all([caller(), caller(), cluster.psql('DROP EXTENSION mcpsql', { database })]);
    await cluster.psql('CREATE EXTENSION mcpsql', { database });
    assert.equal(await cluster.psql('TABLE mcpsql.call_stats', { database }), '');
    key = await createKey(database);
    assert.deepEqual([await statusOf(old), await databaseOf(key)], [401, database]);
  }
});

for (const table of ['api_key', 'key_object', 'key_usage']) {
  test(`DROP EXTENSION that is held up at ${table} does not deadlock with a call`, async () => {
    const database = `held_${table}`;
    await servedDatabase(database);
    const unseen = await cluster.value(`SELECT mcpsql.create_key('unseen', 'reader')`, [], { database });
    const waiting = (count) => waitUntil(() => cluster.value('SELECT count(*) >= $1 FROM pg_locks WHERE NOT granted', [count]));
    const from = cluster.log().length;
    const holder = await cluster.session({ database });
    await holder.query(`BEGIN; LOCK mcpsql_store.${table} IN ACCESS SHARE MODE`);
    const dropped = cluster.psql('DROP EXTENSION mcpsql', { database });
    await waiting(1);
    const status = statusOf(unseen);
    await waiting(2);
    await holder.query('COMMIT');
    await dropped;
    assert.equal(await status, 401);
    assert.doesNotMatch(cluster.log().slice(from), /ERROR/);
  });
}

test('a dropped table is an error, and its namesake is not listed', async () => {
  await cluster.sql('CREATE TABLE listed AS SELECT 1 AS n; GRANT SELECT ON listed TO reader');
  const key = await cluster.createKey('listing', 'reader', { tables: ['listed'] });
  const read = () => cluster.call(key, 'execute_query_sql', { sql: 'TABLE listed' });
  assert.deepEqual(jsonOf(await read()), [{ n: 1 }]);
  await cluster.sql('DROP TABLE listed');
  assert.match(textOf(await read()), /does not exist/);
  await cluster.sql('CREATE TABLE listed AS SELECT 2 AS n; GRANT SELECT ON listed TO reader');
  assert.match(textOf(await read()), /does not have permission to access table/);
});

test('two executors serve five databases at once', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  const keys = [];
  for (const name of names) keys.push(await servedDatabase(name));
  await Promise.all([...keys, ...keys].map(async (key, i) => {
    for (let call = 0; call < 10; call++) assert.equal(await databaseOf(key), names[i % names.length]);
  }));
  assert.ok((await cluster.sql('TABLE mcpsql.workers')).length <= 2);
});

test('a prepared statement that executes itself is an error', async () => {
  const session = await cluster.session();
  for (const [name, text] of [['a', 'EXECUTE a'], ['b', 'EXPLAIN ANALYZE EXECUTE b']]) {
    const code = session.query({ name, text }).catch((error) => error.code);
    assert.equal(await Promise.race([code, sleep(20_000, 'no answer', { ref: false })]), '54001');
  }
  await session.query({ name: 'inner', text: 'SELECT 1 AS n' });
  assert.deepEqual((await session.query({ name: 'outer', text: 'EXECUTE "inner"' })).rows, [{ n: 1 }]);
});

test('a LATIN1 database speaks UTF-8', async () => {
  const database = 'latin';
  await cluster.createDatabase(database, `TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'`);
  const sql = (text, values) => cluster.value(text, values, { database });
  await sql(`CREATE TABLE "café" AS SELECT 'crème' AS "goût"; GRANT SELECT ON "café" TO reader`);
  const key = await cluster.createKey('clé', 'reader', { tables: ['"café"'] }, { database });

  const args = { sql: `SELECT * FROM "café" WHERE "goût" = 'crème'` };
  assert.deepEqual(await cluster.query(key, args.sql), [{ goût: 'crème' }]);
  assert.deepEqual(jsonOf(await sql(`SELECT mcpsql.call('clé', 'execute_query_sql', $1)`, [args])), [{ goût: 'crème' }]);
  assert.match(textOf(await cluster.call(key, 'get_tables', { schemaName: 'public' })), /café/);
  assert.match(textOf(await cluster.call(key, 'execute_query_sql', { sql: 'TABLE "thé"' })), /"thé" does not exist/);
  assert.match(textOf(await cluster.call(key, 'execute_query_sql', { sql: `SELECT '漢'` })), /LATIN1/);
  await waitUntil(() => sql(`SELECT true FROM mcpsql.audit_log WHERE key_name = 'clé' AND statement ~ 'goût'`));
});
