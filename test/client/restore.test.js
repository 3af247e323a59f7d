// pg_dump, restore and pg_upgrade keep what was set up, and reveal nothing.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { jsonOf, ROOT, run, SANITIZED, startCluster, textOf } from '../lib/index.js';

// The dropped objects make OIDs and column numbers differ after a restore.
const SETUP = `
  CREATE ROLE reader; CREATE ROLE leaver; CREATE ROLE admin;
  CREATE SCHEMA shop;
  CREATE TABLE shop.people (gone int, id int PRIMARY KEY, email text);
  ALTER TABLE shop.people DROP gone;
  INSERT INTO shop.people VALUES (1, 'one@example.com');
  CREATE TABLE shop.secret AS SELECT 1 AS id;
  CREATE TABLE shop.vault AS SELECT 2 AS id;
  CREATE TABLE shop.dropped (id int);
  CREATE TABLE public.unlisted (id int);
  GRANT USAGE ON SCHEMA shop TO PUBLIC;
  GRANT SELECT ON ALL TABLES IN SCHEMA shop, public TO PUBLIC;

  SELECT mcpsql.set_entity(name, exposed => false) FROM unnest('{shop.secret,shop.vault,shop.dropped}'::text[]) name;
  SELECT mcpsql.mask_column('shop.people.email', $$'masked'$$);
  SELECT mcpsql.describe('shop.people', description => 'Those who bought');
  SELECT mcpsql.create_tool('person', 'One person.', 'SELECT id FROM shop.people WHERE id = {{id}}');
  SELECT mcpsql.publish_tool('person');
  SELECT mcpsql.disable_tool('get_schemas');
  SELECT mcpsql.grant_admin('admin');
  DROP TABLE shop.dropped`;

async function startShop(t) {
  const cluster = await startCluster();
  t?.after(() => cluster.destroy());
  await cluster.psql(SETUP);
  const keys = {
    live: await cluster.createKey('live', 'reader', { tables: ['shop.*'], functions: ['pg_sleep'], claims: { org: 7 } }),
    revoked: await cluster.createKey('revoked', 'reader'),
    orphan: await cluster.createKey('orphan', 'leaver'),
  };
  await cluster.sql(`SELECT mcpsql.revoke_key('revoked'); DROP ROLE leaver; CREATE ROLE leaver`);
  await cluster.query(keys.live, `SELECT 'before the move'`);
  return [cluster, keys];
}

const statusOf = async (cluster, key) => (await cluster.rpc(key, 'tools/list')).status;

async function assertWhole(cluster, keys, database = 'postgres') {
  const value = (sql) => cluster.value(sql, [], { database });
  const call = (tool, args) => cluster.call(keys.live, tool, args);

  assert.deepEqual(
    await cluster.query(keys.live, `SELECT *, mcpsql.claim('org')::int AS org, pg_sleep(0) IS NULL AS slept FROM shop.people`),
    [{ id: 1, email: 'masked', org: 7, slept: false }]);
  await value('CREATE TABLE shop.dropped (id int); GRANT SELECT ON shop.dropped TO PUBLIC');
  for (const table of ['shop.secret', 'shop.vault', 'shop.dropped', 'public.unlisted']) {
    assert.match(textOf(await call('execute_query_sql', { sql: `TABLE ${table}` })), /permission to access table/);
  }
  assert.deepEqual(jsonOf(await call('person', { id: 1 })), [{ id: 1 }]);
  assert.equal(textOf(await call('get_tables', { schemaName: 'shop' })), 'people (Those who bought)');
  const { tools } = (await cluster.rpc(keys.live, 'tools/list')).json.result;
  assert.ok(!tools.some(({ name }) => name === 'get_schemas'));
  assert.deepEqual([await statusOf(cluster, keys.revoked), await statusOf(cluster, keys.orphan)], [401, 401]);

  assert.equal(await value(`SELECT count(*) FROM mcpsql.audit_log WHERE statement ~ 'before the move'`), '1');
  assert.ok(await value(`SELECT has_table_privilege('admin', 'mcpsql.keys', 'SELECT')`));
  assert.ok(await cluster.createKey('next', 'reader', {}, { database }));
}

let source, keys;
before(async () => {
  [source, keys] = await startShop();
  await source.restart(); // which drains the audit journal
});
after(() => source?.destroy());

async function startEmpty(t, options) {
  const cluster = await startCluster({}, { extension: false, ...options });
  t.after(() => cluster.destroy());
  return cluster;
}

test('pg_dumpall moves it all to another cluster', async (t) => {
  const target = await startEmpty(t);
  await target.psql((await source.run('pg_dumpall', [])).replace('CREATE ROLE postgres;', ''));
  await assertWhole(target, keys);
});

test('restored in parallel under a new name, keys wait for adopt_keys', async () => {
  const file = path.join(source.dir, 'dump');
  await source.run('pg_dump', ['-Fc', '-f', file]);
  await source.sql('CREATE DATABASE restored');
  await source.run('pg_restore', ['--exit-on-error', '-j2', '-d', 'restored', file]);

  const url = source.url;
  source.url += '/restored';
  try {
    assert.equal(await statusOf(source, keys.live), 401);
    await source.psql('SELECT mcpsql.adopt_keys()', { database: 'restored' });
    await assertWhole(source, keys, 'restored');
  } finally {
    source.url = url;
  }
});

test('our tables can be restored in any order', async (t) => {
  const target = await startEmpty(t);
  const file = path.join(target.dir, 'dump');
  await source.run('pg_dump', ['-Fc', '--no-acl', '-f', file]);
  const entries = (await target.run('pg_restore', ['--list', file])).split('\n');
  const ours = entries.filter((entry) => entry.includes('TABLE DATA mcpsql_store'));
  const reversed = entries.map((entry) => (ours.includes(entry) ? ours.at(-1 - ours.indexOf(entry)) : entry));
  await target.sql('CREATE ROLE reader');
  await target.run('pg_restore', ['--exit-on-error', '-d', 'postgres', '-L', target.writeFile('list', reversed.join('\n')), file]);
  assert.equal(await statusOf(target, keys.live), 200);
});

test('where its role is missing, a key does not pass to a later one', async (t) => {
  const target = await startEmpty(t);
  await target.psql(await source.run('pg_dump', ['--no-acl']));
  await target.sql('CREATE ROLE reader');
  assert.equal(await statusOf(target, keys.live), 401);
  await target.sql(`SELECT mcpsql.alter_key('live', role => 'reader')`);
  assert.equal(await statusOf(target, keys.live), 200);
});

test('a dump that leaves out one hidden table does not reveal another', async (t) => {
  const target = await startEmpty(t);
  await target.sql('CREATE ROLE reader; CREATE ROLE admin');
  await target.psql(await source.run('pg_dump', ['-T', 'shop.secret']), { args: ['-v', 'ON_ERROR_STOP=0'] });
  await target.sql('CREATE TABLE later (id int)');
  assert.equal(await statusOf(target, keys.live), 401);
  assert.match(await target.psql('SELECT problem FROM mcpsql.doctor()'), /a restore lost/);
  await target.sql('SELECT mcpsql.adopt_keys()');
  assert.equal(await statusOf(target, keys.live), 200);
});

const NEWEST = 18;
const newest = [`/usr/lib/postgresql/${NEWEST}`, `${process.env.TOOLS_DIR ?? '/var/tmp/mcpsql-tools'}/pg${NEWEST}`]
  .map((prefix) => `${prefix}/bin/pg_config`).find(existsSync);

test(`pg_upgrade to ${NEWEST} keeps it all`, { skip: SANITIZED || (!newest && `no PostgreSQL ${NEWEST}`) }, async (t) => {
  const stage = await run(path.join(ROOT, 'scripts/stage'), [], { env: { ...process.env, PG_CONFIG: newest } });
  const [old, oldKeys] = await startShop(t);
  const target = await startEmpty(t, { stage: stage.trim() });
  // Debian's 15.20 gives every column, ours or not, the option pg_attver, which 18.6 rejects.
  await old.sql(`UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'`);
  await Promise.all([old.stop(), target.stop()]);
  if ((await old.run('pg_controldata', [old.dataDir])).match(/checksum version: +0/)) {
    await target.runAsServer('pg_checksums', ['--disable', '--no-sync']);
  }
  await target.runAsServer('env', ['-C', target.dir, 'pg_upgrade', '--no-sync', '-U', 'postgres',
    '-b', `${old.dir}/stage/programs`, '-d', old.dataDir, '-D', target.dataDir,
    '-p', String(old.pgPort), '-P', String(target.pgPort)]);
  await target.start();
  await assertWhole(target, oldKeys);
});
