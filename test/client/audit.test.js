// What the audit records, and who can read, export and purge it.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import { startCluster, waitUntil } from '../lib/index.js';

let cluster;
let key;
const query = (sql, as = key) => cluster.call(as, 'execute_query_sql', { sql });
const logged = (sql) => cluster.sql('SELECT * FROM mcpsql.audit_log WHERE statement = $1', [sql]);
const drained = () => waitUntil(() => cluster.value('SELECT mcpsql.audit_journal_size() = 0'));

before(async () => {
  cluster = await startCluster({ 'mcpsql.rate_limit': 1e6 });
  await cluster.sql(`
    CREATE ROLE agent;
    CREATE TABLE stock (id int PRIMARY KEY, qty int);
    CREATE TABLE secret (id int);
    INSERT INTO stock VALUES (1, 5), (2, 6);
    GRANT ALL ON stock, secret TO agent`);
  key = await cluster.createKey('main', 'agent', { tools: ['*'], tables: ['stock'], approval: 'none' });
});
after(() => cluster.destroy());

test('a read is there by the time of its reply, and the same in the table', async () => {
  const sql = 'WITH s AS (SELECT * FROM stock) SELECT * FROM s WHERE id IN (SELECT 1 UNION SELECT 2)';
  const started = new Date();
  await query(sql);
  const rows = await logged(sql);
  const [{ id, at, duration_ms, ...rest }] = rows;
  assert.match(id, /^[0-9a-f]{8}-[0-9a-f]{4}-7/);
  assert.ok(at >= started && at <= new Date());
  assert.ok(duration_ms > 0 && duration_ms <= new Date() - started + 1);
  assert.deepEqual(rest, {
    key_name: 'main', role: 'agent', client_addr: '127.0.0.1', action: 'mcp.query.executed', tool: 'execute_query_sql',
    outcome: 'success', operation: 'SELECT', statement: sql, tables: ['public.stock'], contains_cte: true,
    contains_subquery: true, returned_rows: '2', affected_rows: null, approval_status: null, approver: null,
    error_category: null, subject: null, count: 1,
  });
  await drained();
  assert.deepEqual(await logged(sql), rows);
});

test('a write commits with its audit row', async () => {
  const sql = 'UPDATE stock SET qty = 7 WHERE id = 1';
  await cluster.call(key, 'execute_dml_sql', { sql });
  assert.deepEqual(
    await cluster.sql(`SELECT action, outcome, operation, affected_rows::int, tables, a.xmin = s.xmin AS together
      FROM mcpsql_store.audit a, stock s WHERE statement = $1 AND s.id = 1`, [sql]),
    [{ action: 'mcp.dml.executed', outcome: 'success', operation: 'UPDATE', affected_rows: 1, tables: ['public.stock'], together: true }]);
  assert.equal((await logged(sql)).length, 1);
});

test('a queued write is pending, and then names its approver', async () => {
  const sql = 'DELETE FROM stock WHERE id = 2';
  await cluster.call(await cluster.createKey('reviewed', 'agent', { tools: ['*'], approval: 'review' }), 'execute_dml_sql', { sql });
  await cluster.sql('SELECT mcpsql.approve(id) FROM mcpsql.pending_writes');
  const rows = await cluster.sql(`SELECT outcome, approval_status, approver FROM mcpsql.audit_log
    WHERE statement = $1 AND action = 'mcp.dml.executed' ORDER BY at`, [sql]);
  assert.deepEqual(rows, [
    { outcome: 'pending', approval_status: 'queued', approver: null },
    { outcome: 'success', approval_status: 'approved', approver: 'postgres' },
  ]);
});

for (const [sql, outcome] of [
  ['SELECT 7 / 0', 'failed'],
  ['SELEC 1', 'failed'],
  ['TABLE secret', 'denied'],
  ['SELECT lo_create(0)', 'denied'],
  ['WITH z AS (UPDATE stock SET qty = 0 RETURNING 1) SELECT count(*) FROM z', 'denied'],
]) {
  test(`${sql} is logged as ${outcome}`, async () => {
    assert.equal((await query(sql)).isError, true);
    const rows = await logged(sql);
    assert.deepEqual(rows.map((row) => row.outcome), [outcome]);
    assert.ok(rows[0].error_category);
  });
}

test('a tool that the key lacks is logged as denied', async () => {
  await cluster.rpc(await cluster.createKey('narrow', 'agent'), 'tools/call', { name: 'execute_dml_sql', arguments: { sql: 'x' } });
  assert.deepEqual(await cluster.sql("SELECT tool, outcome FROM mcpsql.audit_log WHERE key_name = 'narrow'"),
    [{ tool: 'execute_dml_sql', outcome: 'denied' }]);
});

test('a flood of wrong keys is folded, and every one is counted', async () => {
  const since = await cluster.value('SELECT clock_timestamp()::text');
  const wrong = key.replace(/_.{8}/, '_00000000');
  await Promise.all(Array.from({ length: 20 }, async () => {
    for (let i = 0; i < 25; i++) assert.equal((await cluster.rpc(wrong, 'tools/list')).status, 401);
  }));
  const [{ rows, calls }] = await cluster.sql(`SELECT count(*)::int AS rows, sum(count)::int AS calls
    FROM mcpsql.audit_log WHERE at >= $1 AND outcome = 'denied' AND client_addr = '127.0.0.1'`, [since]);
  assert.equal(calls, 500);
  assert.ok(rows < calls, `${rows} rows`);
});

test('management calls name their caller, and go with their transaction', async () => {
  await cluster.psql(`
    CREATE ROLE boss IN ROLE agent;
    SELECT mcpsql.grant_admin('boss');
    SET ROLE boss;
    SELECT mcpsql.create_key('kept', 'agent');
    BEGIN;
    SELECT mcpsql.revoke_key('kept');
    ROLLBACK`);
  assert.deepEqual(await cluster.sql("SELECT action FROM mcpsql.audit_log WHERE role = 'boss'"), [{ action: 'create_key' }]);
});

test('no key or token is stored, wherever it turns up', async () => {
  const token = 'eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJl';
  await query(`SELECT '${key}', '${token}' AS leaked`);
  await cluster.rpc(key, 'tools/call', { name: key });
  await cluster.rpc(token, 'tools/list');
  assert.equal((await logged("SELECT '[redacted]', '[redacted]' AS leaked")).length, 1);
  const everything = (await cluster.value("SELECT string_agg(a::text, '') FROM mcpsql.audit_log a")) + cluster.log();
  for (const secret of [key.slice(12, 50), 'c2lnbmF0dXJl']) assert.ok(!everything.includes(secret), secret);
});

test('a snapshot sees each call once while the journal moves to the table', async () => {
  const session = await cluster.session();
  const count = async () => (await session.query("SELECT FROM mcpsql.audit_log WHERE statement = 'SELECT 41'")).rowCount;
  await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
  await session.query('SELECT');
  for (let i = 0; i < 5; i++) await query('SELECT 41');
  assert.equal(await count(), 5);
  await drained();
  assert.equal(await count(), 5);
  await session.query('COMMIT');
  assert.equal(await count(), 5);
});

test('calls go on while the table is locked', async () => {
  const session = await cluster.session();
  await session.query('BEGIN; LOCK mcpsql_store.audit');
  const until = Date.now() + 1200;
  let calls = 0;
  for (; Date.now() < until; calls++) await cluster.query(key, 'SELECT 42');
  await session.query('COMMIT');
  await drained();
  assert.equal((await logged('SELECT 42')).length, calls);
});

test('SELECT on the view is all that a reader needs, and no other way is open', async () => {
  await cluster.sql('CREATE ROLE auditor; GRANT SELECT ON mcpsql.audit_log TO auditor');
  await query('SELECT 43');
  assert.equal(await cluster.psql("SET ROLE auditor; SELECT count(*) FROM mcpsql.audit_log WHERE statement = 'SELECT 43'"), '1\n');
  await cluster.sql('GRANT USAGE ON SCHEMA mcpsql_store TO agent');
  for (const source of ['mcpsql.audit_log', 'mcpsql_store.audit_journal()']) {
    await assert.rejects(cluster.psql(`SET ROLE agent; SELECT * FROM ${source}`), /permission denied for view audit_log/);
  }
  await cluster.sql('GRANT SELECT ON mcpsql.audit_log TO agent');
  const open = await cluster.createKey('open', 'agent');
  for (const source of ['mcpsql.audit_log', 'mcpsql_store.audit_journal()']) {
    assert.equal((await query(`SELECT * FROM ${source}`, open)).isError, true, source);
  }
});

test('exports hold every statement as text, and CSV starts no formula', async () => {
  const since = await cluster.value('SELECT clock_timestamp()::text');
  const formulas = ['=1+1', '+1', '-- x\nSELECT 1', '@SUM(A1)', ' =1', '\t1', '\r1'];
  const plain = ['SELECT "a,b", \'é\\\'\r\n\\.\n'];
  for (const sql of [...formulas, ...plain]) await query(sql);

  const lines = await cluster.psql(`SELECT mcpsql.export_audit(since => '${since}')`);
  assert.deepEqual(lines.trimEnd().split('\n').map((line) => JSON.parse(line).statement), [...formulas, ...plain]);

  const file = cluster.writeFile('audit.csv', await cluster.psql(`SELECT mcpsql.export_audit('CSV', '${since}')`));
  await cluster.sql(`CREATE TABLE imported (LIKE mcpsql.audit_log); COPY imported FROM '${file}' (FORMAT csv, HEADER match)`);
  assert.deepEqual(await cluster.value('SELECT array_agg(statement ORDER BY at) FROM imported'),
    [...formulas.map((sql) => `'${sql}`), ...plain]);

  assert.equal(await cluster.psql(`SELECT mcpsql.export_audit(since => '${since}', until => '${since}')`), '');
  await assert.rejects(cluster.sql("SELECT mcpsql.export_audit('xml')"), /unknown export format "xml"/);
});

test('retention deletes old rows in small batches, after a dry run that deletes none', async () => {
  const age = (days, count) => cluster.sql(`
    INSERT INTO mcpsql_store.audit (id, at, action, outcome, contains_cte, contains_subquery, count)
    SELECT gen_random_uuid(), now() - interval '${days} days', 'aged', 'success', false, false, 1 FROM generate_series(1, ${count})`);
  const aged = () => cluster.value("SELECT count(*)::int FROM mcpsql.audit_log WHERE action = 'aged'");
  await age(31, 2500);
  await age(29, 10);
  await assert.rejects(cluster.sql('SELECT mcpsql.purge_audit()'), /no audit retention is set/);
  await assert.rejects(cluster.psql("SET ROLE boss; SELECT mcpsql.purge_audit('30 days')"), /must be superuser/);
  assert.equal(await cluster.value("SELECT mcpsql.purge_audit('30 days', dry_run => true)"), '2500');
  assert.equal(await aged(), 2510);

  // An older snapshot still sees the rows, each with the transaction that deleted it.
  const session = await cluster.session();
  await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
  await cluster.reload({ 'mcpsql.audit_retention': '30d' });
  await waitUntil(async () => (await query('SELECT 1')) && (await aged()) === 10);
  const { rows } = await session.query(`SELECT count(*)::int FROM mcpsql_store.audit
    WHERE action = 'aged' AND xmax <> '0' GROUP BY xmax::text ORDER BY 1`);
  assert.deepEqual(rows.map(({ count }) => count), [500, 1000, 1000]);
  await session.query('COMMIT');

  assert.equal(await cluster.value("SELECT mcpsql.purge_audit('28 days')"), '10');
  assert.equal(await aged(), 0);
});
