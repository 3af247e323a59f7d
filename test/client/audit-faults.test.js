// The audit journal under crashes and damage, and on a standby.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { startCluster, waitUntil } from '../lib/index.js';

let cluster;
let key;
const journalOf = (server) => path.join(server.dataDir, 'mcpsql_audit');
const drained = (server) => waitUntil(() => server.value('SELECT mcpsql.audit_journal_size() = 0'));

/** Makes the calls `tag` 0, 1, ... */
async function callMany(server, tag, count) {
  for (let n = 0; n < count; n++) await server.query(key, `SELECT ${n} AS ${tag}`);
}

/** The numbers of the logged calls with that tag. */
const loggedCalls = (server, tag) => server.value(`SELECT ARRAY(
  SELECT split_part(statement, ' ', 2)::int FROM mcpsql.audit_log WHERE statement LIKE 'SELECT % AS ${tag}' ORDER BY 1)`);

/** Makes calls that stay in the journal, stops the server and returns the journal's files. */
async function stopWithJournal(tag, count) {
  await drained(cluster);
  await (await cluster.session()).query('BEGIN; LOCK mcpsql_store.audit');
  await callMany(cluster, tag, count);
  await cluster.stop('immediate');
  return fs.readdirSync(journalOf(cluster)).map((name) => path.join(journalOf(cluster), name));
}

before(async () => {
  cluster = await startCluster({ 'mcpsql.rate_limit': 1e7 });
  await cluster.sql('CREATE ROLE reader; CREATE TABLE t (); GRANT SELECT ON t TO reader');
  key = await cluster.createKey('main', 'reader');
});
after(() => cluster.destroy());

for (const victim of ['executor', 'postmaster']) {
  test(`after kill -9 of the ${victim} every answered call is logged exactly once`, async () => {
    const answered = [];
    let next = 0;
    let killed = false;
    const clients = Array.from({ length: 4 }, async () => {
      while (!killed) {
        const n = next++;
        await cluster.query(key, `SELECT ${n} AS ${victim}`).then(() => answered.push(n), () => {});
      }
    });
    await waitUntil(() => cluster.value(`SELECT count(*) > 0 FROM mcpsql_store.audit WHERE statement LIKE '% AS ${victim}'`));
    const recovery = cluster.kill(victim === 'executor' ? cluster.processes(/executor/)[0].pid : undefined);
    killed = true;
    await Promise.all([recovery, ...clients]);

    const atOnce = await loggedCalls(cluster, victim);
    const distinct = new Set(atOnce);
    assert.equal(distinct.size, atOnce.length);
    assert.ok(answered.length > 0);
    assert.deepEqual(answered.filter((n) => !distinct.has(n)), []);
    await drained(cluster);
    assert.deepEqual(await loggedCalls(cluster, victim), atOnce);
  });
}

test('a torn or damaged record costs only itself', async () => {
  const files = await stopWithJournal('torn', 5);
  const bytes = Buffer.concat(files.sort().map((file) => fs.readFileSync(file)));
  for (const file of files.slice(1)) fs.rmSync(file);
  bytes[bytes.indexOf('1 AS torn')] = '7'.charCodeAt(0);
  const cut = bytes.indexOf('3 AS torn');
  fs.writeFileSync(files[0], Buffer.concat([bytes.subarray(0, cut), bytes.subarray(cut + 5), bytes.subarray(0, 40)]));
  await cluster.start();
  assert.deepEqual(await loggedCalls(cluster, 'torn'), [0, 2, 4]);
  await drained(cluster);
  assert.deepEqual(await loggedCalls(cluster, 'torn'), [0, 2, 4]);
  assert.match(cluster.log(), /skipped \d+ damaged bytes in audit journal/);
});

test('a file that is still there after its move repeats nothing', async () => {
  const files = await stopWithJournal('again', 3);
  for (const file of files) fs.linkSync(file, `${file}.kept`);
  await cluster.start();
  await drained(cluster);
  for (const file of files) fs.renameSync(`${file}.kept`, file);
  assert.deepEqual(await loggedCalls(cluster, 'again'), [0, 1, 2]);
  await cluster.query(key, 'SELECT');
  await drained(cluster);
  assert.deepEqual(await loggedCalls(cluster, 'again'), [0, 1, 2]);
});

test('calls are refused while the journal cannot be written', async () => {
  await cluster.query(key, 'SELECT');
  await drained(cluster);
  const { mode } = fs.statSync(journalOf(cluster));
  fs.chmodSync(journalOf(cluster), 0o500);
  try {
    const { text } = await cluster.rpc(key, 'tools/call', { name: 'execute_query_sql', arguments: { sql: 'SELECT 6 * 7117' } });
    assert.match(text, /audit/);
    assert.doesNotMatch(text, /42702/);
    assert.equal((await cluster.rpc(key.replace(/_.{8}/, '_00000000'), 'tools/list')).status, 401);
  } finally {
    fs.chmodSync(journalOf(cluster), mode);
  }
  await callMany(cluster, 'mended', 1);
  assert.deepEqual(await loggedCalls(cluster, 'mended'), [0]);
});

test('the journal of a dropped database is removed', async () => {
  await cluster.createDatabase('brief');
  const oid = await cluster.value("SELECT oid FROM pg_database WHERE datname = 'brief'");
  const files = () => fs.readdirSync(journalOf(cluster)).filter((name) => name.startsWith(`${oid}.`));
  const briefKey = await cluster.createKey('main', 'reader', {}, { database: 'brief' });
  await (await cluster.session({ database: 'brief' })).query('BEGIN; LOCK mcpsql_store.audit');
  await cluster.query(briefKey, 'SELECT');
  assert.equal(files().length, 1);
  await cluster.sql('DROP DATABASE brief (FORCE)');
  await waitUntil(async () => (await cluster.query(key, 'SELECT')) && files().length === 0);
});

test('a standby keeps its journal readable, exports and trims it, and drains it once promoted', async () => {
  // The base backup copies these calls in the primary's journal.
  const lock = await cluster.session();
  await lock.query('BEGIN; LOCK mcpsql_store.audit IN SHARE MODE');
  await callMany(cluster, 'primary_', 2);
  const standby = await cluster.standby();
  await lock.query('COMMIT');
  await drained(cluster);
  await cluster.waitForReplay(standby);
  assert.deepEqual(await loggedCalls(standby, 'primary_'), [0, 1]);

  await callMany(standby, 'early', 3);
  assert.deepEqual(await loggedCalls(standby, 'early'), [0, 1, 2]);
  const mark = await standby.value('SELECT mcpsql.seal_audit_journal()');
  await callMany(standby, 'late', 2);
  const lines = await standby.sql('SELECT mcpsql.export_audit_journal($1)::json AS record', [mark]);
  assert.deepEqual(lines.map(({ record }) => record.statement), [0, 1, 2].map((n) => `SELECT ${n} AS early`));
  assert.ok((await standby.value('SELECT mcpsql.trim_audit_journal($1)', [mark])) > 0);
  assert.deepEqual(await loggedCalls(standby, 'early'), []);
  assert.equal(await standby.value("SELECT count(*)::int FROM mcpsql.audit_log WHERE action = 'trim_audit_journal'"), 1);
  await assert.rejects(cluster.sql('SELECT mcpsql.trim_audit_journal($1)', [mark]), /journal of a primary/);

  await standby.promote();
  await drained(standby);
  assert.deepEqual(await loggedCalls(standby, 'late'), [0, 1]);
  assert.deepEqual(await loggedCalls(standby, 'primary_'), [0, 1]);
});
