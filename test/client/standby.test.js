// A primary, a hot standby, and HAProxy configured as docs/standbys.md says.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import {
  callTool, connectClient, ERAS, freePort, jsonOf, openSession, ROOT, startCluster, textOf, waitUntil,
} from '../lib/index.js';

const WHERE = { sql: 'SELECT pg_is_in_recovery() AS standby' };
const UPDATE = { sql: 'UPDATE stock SET qty = qty + 1 WHERE id = 1' };

let primary, standby, key;
before(async () => {
  primary = await startCluster();
  await primary.sql(`CREATE ROLE clerk; CREATE TABLE stock (id int PRIMARY KEY, qty int);
    INSERT INTO stock VALUES (1, 5); GRANT SELECT, UPDATE ON stock TO clerk;
    SELECT mcpsql.create_tool('qty', 'The stock.', 'SELECT qty FROM public.stock'); SELECT mcpsql.publish_tool('qty')`);
  key = await primary.createKey('k', 'clerk', { tools: ['*'], approval: 'none', rate_limit: 100_000 });
  await primary.query(key, `SELECT 'before the backup'`);
  standby = await primary.standby({ max_standby_streaming_delay: '100ms' });
});
after(() => primary.destroy());

const statusOf = async (secret) => (await standby.rpc(secret, 'tools/list')).status;
const audited = async (cluster, text) =>
  Number(await cluster.value('SELECT count(*) FROM mcpsql.audit_log WHERE strpos(statement, $1) > 0', [text]));

test('every tool that reads answers as on the primary', async () => {
  const calls = {
    get_schemas: {},
    get_tables: { schemaName: 'public' },
    get_columns: { schemaName: 'public', tableName: 'stock' },
    search_schema: { query: 'stock' },
    execute_query_sql: { sql: 'TABLE stock' },
    explain_sql: { sql: 'TABLE stock' },
    describe_entities: {},
    read_records: { entity: 'stock' },
    aggregate_records: { entity: 'stock', function: 'count' },
    qty: {},
  };
  for (const [tool, args] of Object.entries(calls)) {
    const result = await standby.call(key, tool, args);
    assert.ok(!result.isError, textOf(result));
    assert.deepEqual(result, await primary.call(key, tool, args));
  }
  assert.deepEqual(jsonOf(await standby.value(`SELECT mcpsql.call('k', 'execute_query_sql', $1)`, [WHERE])), [{ standby: true }]);
  assert.deepEqual(await standby.sql('SELECT * FROM mcpsql.doctor()'), []);
});

test('a key made, narrowed and revoked on the primary follows', async () => {
  const fresh = await primary.createKey('fresh', 'clerk');
  await primary.waitForReplay(standby);
  assert.equal((await standby.query(fresh, 'TABLE stock')).length, 1);

  await primary.sql(`SELECT mcpsql.alter_key('fresh', tables => '{}')`);
  await primary.waitForReplay(standby);
  assert.ok((await standby.call(fresh, 'execute_query_sql', { sql: 'TABLE stock' })).isError);

  await primary.sql(`SELECT mcpsql.revoke_key('fresh')`);
  await primary.waitForReplay(standby);
  assert.equal(await statusOf(fresh), 401);
});

test('writes are refused, and the error says why', async () => {
  const asking = await primary.createKey('asking', 'clerk', { tools: ['*'] });
  await primary.waitForReplay(standby);
  for (const secret of [key, asking]) {
    for (const [tool, args] of [['execute_dml_sql', UPDATE], ['update_record', { entity: 'stock', keys: { id: 1 }, fields: { qty: 0 } }]]) {
      const result = await standby.call(secret, tool, args);
      assert.ok(result.isError);
      assert.match(textOf(result), /standby/);
    }
  }
});

test('a call that conflicts with recovery fails, and replay goes on', async () => {
  await primary.sql(`CREATE TABLE doomed AS SELECT 1 AS n; GRANT SELECT ON doomed TO clerk`);
  const sleepy = await primary.createKey('sleepy', 'clerk', { functions: ['pg_sleep'] });
  await primary.waitForReplay(standby);
  const reply = standby.call(sleepy, 'execute_query_sql', { sql: 'SELECT pg_sleep(25) FROM doomed' });
  await waitUntil(() => standby.value(`SELECT true FROM pg_stat_activity WHERE wait_event = 'PgSleep'`));
  await primary.sql('DROP TABLE doomed');
  assert.match(textOf(await reply), /conflict with recovery/);
  await primary.waitForReplay(standby);
  assert.equal(await statusOf(key), 200);
});

test('a database is dropped under an idle executor', async () => {
  await primary.createDatabase('brief');
  const brief = (await primary.psql(`SELECT mcpsql.create_key('k', 'clerk')`, { database: 'brief' })).trim();
  await primary.waitForReplay(standby);
  assert.equal(await statusOf(brief), 200);
  await primary.sql('DROP DATABASE brief');
  await primary.waitForReplay(standby);
  assert.equal(await statusOf(brief), 401);
});

test('HAProxy spreads reads, sends writes to the primary, and passes over a server that is off', async (t) => {
  const ports = { 8480: await freePort(), 8481: await freePort(), 10: primary.port, 11: standby.port };
  const [, example] = readFileSync(path.join(ROOT, 'docs/standbys.md'), 'utf8').match(/```haproxy\n(.*?)```/s);
  const config = example.replace(/:(848\d)|192\.0\.2\.(\d+):5480/g, (_, bind, host) => `127.0.0.1:${ports[bind ?? host]}`);
  const haproxy = spawn('haproxy', ['-db', '-q', '-n', '100', '-f', primary.writeFile('haproxy.cfg', config)], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
    stdio: 'ignore',
  });
  t.after(() => haproxy.kill());

  const [reads, writes] = [8480, 8481].map((port) => `http://127.0.0.1:${ports[port]}/mcp`);
  const servers = async (options) => {
    const seen = new Set();
    for (let i = 0; i < 6; i++) seen.add(jsonOf(await callTool(reads, key, 'execute_query_sql', WHERE, options))[0].standby);
    return [...seen].sort();
  };
  await waitUntil(servers, { what: 'HAProxy' });
  assert.deepEqual(await servers(), [false, true]);
  for (const era of ERAS) {
    const client = await connectClient(reads, key, { era });
    assert.deepEqual(jsonOf(await client.callTool({ name: 'qty', arguments: {} })), [{ qty: 5 }]);
    await client.close();
  }
  assert.match(textOf(await callTool(writes, key, 'execute_dml_sql', UPDATE)), /^Success/);

  const session = await waitUntil(async () => {
    const id = await openSession(reads, key);
    return String(await servers({ session: id })) === 'true' && id;
  }, { what: 'a session that stays on the standby' });
  await standby.reload({ 'mcpsql.enabled': 'off' });
  await waitUntil(async () => String(await servers({ session })) === 'false', { what: 'the session to move' });
  await standby.reload({ 'mcpsql.enabled': null });
  await waitUntil(async () => (await servers()).length === 2, { what: 'the standby to return' });
});

test('its audit is readable, and whole after a restart and promotion', async () => {
  for (let i = 0; i < 3; i++) await standby.query(key, `SELECT 'on the standby'`);
  await standby.restart();
  await standby.query(key, `SELECT 'on the standby'`);
  const counts = async () => [await audited(standby, 'before the backup'), await audited(standby, 'on the standby')];
  assert.deepEqual(await counts(), [1, 4]);
  assert.equal(await audited(primary, 'on the standby'), 0);

  await standby.promote();
  assert.match(textOf(await standby.call(key, 'execute_dml_sql', UPDATE)), /^Success/);
  await waitUntil(() => standby.value('SELECT mcpsql.audit_journal_size() = 0'), { what: 'the journal to drain' });
  assert.deepEqual(await counts(), [1, 4]);
});
