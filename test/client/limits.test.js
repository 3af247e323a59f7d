// The limits that keys share, and those that each has for itself.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { jsonOf, startCluster, waitUntil } from '../lib/index.js';

const cluster = await startCluster({ 'mcpsql.max_workers': 2, 'mcpsql.queue_timeout': '1s' });
after(() => cluster.destroy());
await cluster.sql('CREATE ROLE reader; CREATE TABLE gate AS SELECT 1 AS n; GRANT SELECT ON gate TO reader');

const select = (key, sql) => cluster.rpc(key, 'tools/call', { name: 'execute_query_sql', arguments: { sql } });

test('with every executor busy, a call waits for queue_timeout and never runs', async () => {
  const keys = [await cluster.createKey('a', 'reader'), await cluster.createKey('b', 'reader')];
  const late = await cluster.createKey('late', 'reader');
  const session = await cluster.session();
  await session.query('BEGIN; LOCK gate');
  const calls = keys.map((key) => cluster.call(key, 'execute_query_sql', { sql: 'TABLE gate' }));
  await waitUntil(() => cluster.value('SELECT count(*) = 2 FROM pg_locks WHERE NOT granted'));

  const began = Date.now();
  assert.match((await select(late, "SELECT 'never'")).text, /Server busy: maximum concurrent SQL operations reached\./);
  assert.ok(Date.now() - began >= 990);
  await session.query('COMMIT');

  for (const result of await Promise.all(calls)) assert.deepEqual(jsonOf(result), [{ n: 1 }]);
  assert.deepEqual(await cluster.query(late, 'SELECT 1 AS n'), [{ n: 1 }]);
  assert.deepEqual(await cluster.sql("SELECT FROM mcpsql.audit_log WHERE statement ~ 'never' AND outcome = 'success'"), []);
});

test('a rate holds across executors, spares other keys, and recovers by Retry-After', async () => {
  const key = await cluster.createKey('paced', 'reader', { rate_limit: 30, max_concurrency: 2 });
  const other = await cluster.createKey('beside', 'reader');
  const began = Date.now();
  const replies = [];
  while (replies.length < 50) replies.push(...(await Promise.all([select(key, 'SELECT 1'), select(key, 'SELECT 2')])));
  const served = replies.filter(({ status }) => status === 200).length;
  assert.ok(served >= 30 && served <= 30 + Math.ceil((Date.now() - began) / 2000), `${served} were served`);
  assert.equal((await select(other, 'SELECT 1')).status, 200);

  const seconds = Number(replies.findLast(({ status }) => status === 429).headers['retry-after']);
  assert.ok(seconds >= 1 && seconds <= 2);
  await waitUntil(async () => (await select(key, 'SELECT 1')).status === 200, { timeout: seconds * 1000, interval: 100 });
});

test('a client that ignores 429 is slowed down', async () => {
  const key = await cluster.createKey('looping', 'reader', { rate_limit: 1 });
  assert.equal((await select(key, 'SELECT 1')).status, 200);
  const began = performance.now();
  for (let i = 0; i < 10; i++) assert.match((await select(key, 'SELECT 1')).json.error.message, /^Rate limit of 1 calls a minute/);
  assert.ok(performance.now() - began >= 10 * 19);
});
