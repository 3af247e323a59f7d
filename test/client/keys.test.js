// A key's life over HTTP, its share of the executors, and watching both.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import { jsonOf, openSession, startCluster, waitUntil } from '../lib/index.js';

let cluster;
before(async () => {
  cluster = await startCluster({ 'mcpsql.max_workers': 3, 'mcpsql.queue_timeout': '30s' });
  await cluster.sql(`CREATE ROLE reader; CREATE TABLE gate AS SELECT 1 AS n; GRANT SELECT ON gate TO reader;
                     ALTER ROLE reader SET lock_timeout = '20s'`);
});
after(() => cluster.destroy());

const statusOf = async (key, options) => (await cluster.rpc(key, 'tools/list', {}, options)).status;
const rotate = (name, grace = '0') => cluster.value('SELECT mcpsql.rotate_key($1, $2)', [name, grace]);

/** Until the returned function is called, reading the table "gate" waits. */
async function closeGate() {
  const session = await cluster.session();
  await session.query('BEGIN; LOCK gate');
  return () => session.query('COMMIT');
}

const waitForRows = (sql, count) =>
  waitUntil(async () => {
    const rows = await cluster.sql(sql);
    return rows.length === count && rows;
  }, { what: `${count} rows of ${sql}` });

test('a revocation holds from the next call on', async () => {
  const key = await cluster.createKey('revoked', 'reader');
  assert.equal(await statusOf(key), 200);
  await cluster.sql(`SET LOCAL session_replication_role = replica; SELECT mcpsql.revoke_key('revoked')`);
  assert.equal(await statusOf(key), 401);
});

test('rotation ends the old secret at once, and keeps sessions', async () => {
  const old = await cluster.createKey('rotated', 'reader');
  const session = await openSession(cluster.url, old);
  const key = await rotate('rotated');
  assert.deepEqual([await statusOf(old), await statusOf(key, { session })], [401, 200]);
});

test('an old secret lasts for its grace, or until the next rotation', async () => {
  const first = await cluster.createKey('graceful', 'reader');
  const second = await rotate('graceful', '1 hour');
  assert.deepEqual([await statusOf(first), await statusOf(second)], [200, 200]);

  const third = await rotate('graceful', '1 s');
  assert.equal(await statusOf(first), 401);
  await waitUntil(async () => (await statusOf(second)) === 401);
  assert.equal(await statusOf(third), 200);
});

test('revoking ends a secret in its grace too', async () => {
  const old = await cluster.createKey('both', 'reader');
  await rotate('both', '1 hour');
  assert.equal(await statusOf(old), 200);
  await cluster.sql(`SELECT mcpsql.revoke_key('both')`);
  assert.equal(await statusOf(old), 401);
});

test('a key expires while executors have it cached', async () => {
  const key = await cluster.createKey('brief', 'reader');
  await cluster.sql(`SELECT mcpsql.alter_key('brief', expires_at => now() + '1 s')`);
  await waitUntil(async () => (await statusOf(key)) === 401);
  await cluster.sql(`SELECT mcpsql.alter_key('brief', reset => '{expires_at}')`);
  assert.equal(await statusOf(key), 200);
});

test('networks are judged by the peer, whatever the headers say', async () => {
  const key = await cluster.createKey('fenced', 'reader', { networks: ['127.0.0.2/31', 'fd00::/8'] });
  const from = (localAddress, headers) => statusOf(key, { localAddress, family: 4, headers });
  assert.deepEqual([await from('127.0.0.2'), await from('127.0.0.3')], [200, 200]);
  assert.equal(await from('127.0.0.4'), 403);
  assert.equal(await from('127.0.0.1', { 'x-forwarded-for': '127.0.0.2' }), 403);
});

for (const [name, args, running] of [['default', {}, 2], ['single', { max_concurrency: 1 }, 1]]) {
  test(`a key with ${name} concurrency runs ${running} of 4 calls, and others get by`, async () => {
    const old = await cluster.createKey(name, 'reader', args);
    const secrets = [old, await rotate(name, '1 hour')];
    const other = await cluster.createKey(`beside ${name}`, 'reader');
    const open = await closeGate();
    const calls = [0, 1, 0, 1].map((i) => cluster.call(secrets[i], 'execute_query_sql', { sql: 'TABLE gate' }));
    try {
      await waitForRows(`SELECT FROM mcpsql.queue WHERE waiting_for = 'max_concurrency'
                         AND source = 'http' AND database = 'postgres'`, 4 - running);
      const busy = await waitForRows(`SELECT key_name, application_name
        FROM mcpsql.workers w JOIN pg_stat_activity USING (pid)
        WHERE w.state = 'busy' AND wait_event_type = 'Lock'`, running);
      for (const worker of busy) {
        assert.equal(worker.key_name, name);
        assert.equal(worker.application_name, name);
      }
      assert.deepEqual(await cluster.query(other, 'SELECT 1 AS n'), [{ n: 1 }]);
    } finally {
      await open();
    }
    for (const result of await Promise.all(calls)) assert.deepEqual(jsonOf(result), [{ n: 1 }]);
  });
}

const waitForLock = () => waitForRows(`SELECT FROM pg_locks WHERE NOT granted`, 1);

for (const [table, rule, change] of [
  ['renamed', `SELECT mcpsql.mask_column('renamed.pay')`, 'ALTER TABLE renamed RENAME pay TO wage'],
  ['swapped', `SELECT mcpsql.set_entity('swapped', exposed => false)`,
    'ALTER TABLE swapped RENAME TO spare; CREATE TABLE swapped AS TABLE spare; GRANT SELECT ON swapped TO reader'],
  ['rebuilt', `SELECT mcpsql.set_entity('rebuilt', exposed => false)`,
    'DROP TABLE rebuilt; CREATE TABLE rebuilt AS SELECT 4711 AS pay; GRANT SELECT ON rebuilt TO reader'],
]) {
  for (const [order, first, second] of [['before', rule, change], ['after', change, rule]]) {
    test(`a rule set just ${order} its table is ${table} holds, or fails`, async () => {
      await cluster.sql(`DROP EXTENSION mcpsql; CREATE EXTENSION mcpsql; DROP TABLE IF EXISTS ${table}, spare;
                         CREATE TABLE ${table} AS SELECT 4711 AS pay; GRANT SELECT ON ${table} TO reader`);
      const key = await cluster.createKey('racing', 'reader');
      const session = await cluster.session();
      await session.query(`BEGIN; ${first}`);
      const failure = cluster.sql(second).then(() => null, (error) => error);
      try {
        await waitForLock();
      } finally {
        await session.query('COMMIT');
      }
      if (await failure) return assert.match(`${second}: ${(await failure).message}`, /mask_column.*does not exist/);
      const result = await cluster.call(key, 'execute_query_sql', { sql: `TABLE ${table}` });
      assert.doesNotMatch(JSON.stringify(result), /4711/);
    });
  }
}

test('an old snapshot neither misses a new rule nor sets one on an old name', async () => {
  await cluster.sql('CREATE TABLE early AS SELECT 1 AS a, 2 AS b');
  const session = await cluster.session();
  for (const [meanwhile, late, code] of [
    [`SELECT mcpsql.mask_column('early.a')`, 'ALTER TABLE early RENAME a TO c', '40001'],
    ['ALTER TABLE early RENAME b TO d', `SELECT mcpsql.mask_column('early.b')`, '42703'],
    [`SELECT mcpsql.set_entity('early', exposed => false)`, 'DROP TABLE early', '40001'],
    ['DROP TABLE early', 'CREATE TABLE early ()', '40001'],
  ]) {
    await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
    await cluster.sql(meanwhile);
    await assert.rejects(session.query(late), { code }, late);
    await session.query('ROLLBACK');
  }
  await session.query(`BEGIN ISOLATION LEVEL REPEATABLE READ; CREATE TABLE early (a int);
                       ALTER TABLE early RENAME a TO b; DROP TABLE early; COMMIT`);
});

test('counts of calls outlast a restart', async () => {
  const key = await cluster.createKey('counted', 'reader');
  const usage = () => cluster.sql(`SELECT calls, last_used_at FROM mcpsql.keys WHERE name = 'counted'`);
  for (let i = 0; i < 3; i++) await cluster.query(key, 'SELECT 1');
  const counted = await usage();
  assert.equal(counted[0].calls, '3');
  await cluster.restart();
  assert.deepEqual(await usage(), counted);
});
