// What only several keys, a restart or a second session can show of the sandbox.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { jsonOf, startCluster, textOf, waitUntil } from '../lib/index.js';

const cluster = await startCluster({ 'mcpsql.max_workers': 2, 'mcpsql.rate_limit': 1_000_000 });
after(() => cluster.destroy());

await cluster.sql(`
  CREATE ROLE north; CREATE ROLE south;
  CREATE TABLE notes (id int PRIMARY KEY, owner name, tenant int, team text);
  INSERT INTO notes SELECT n, (ARRAY['north', 'south'])[n % 2 + 1], n % 3, (ARRAY['red', 'blue'])[n / 6 % 2 + 1]
  FROM generate_series(0, 47) n;
  ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON notes USING (
    owner = current_user AND tenant = current_setting('app.tenant')::int AND team = mcpsql.claim('team'));
  GRANT SELECT ON notes TO north, south;
  CREATE FUNCTION all_notes() RETURNS SETOF notes LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE notes; END';
`);

test('keys that share executors never see the rows of another', async () => {
  const callers = [];
  for (const [role, tenant, team] of [
    ['north', 0, 'red'],
    ['south', 0, 'red'],
    ['north', 1, 'red'],
    ['north', 0, 'blue'],
  ]) {
    callers.push({
      key: await cluster.createKey(`${role}_${tenant}_${team}`, role, {
        settings: { 'app.tenant': tenant },
        claims: { team },
      }),
      rows: await cluster.sql('SELECT * FROM notes WHERE (owner, tenant, team) = ($1, $2, $3) ORDER BY id', [role, tenant, team]),
    });
  }
  const ways = [
    (key) => cluster.query(key, 'SELECT * FROM notes ORDER BY id'),
    (key) => cluster.query(key, 'SELECT * FROM all_notes() ORDER BY id'),
    async (key) => jsonOf(await cluster.call(key, 'read_records', { entity: 'notes' })).value,
  ];
  await Promise.all(
    callers.map(async ({ key, rows }) => {
      assert.equal(rows.length, 4);
      for (let round = 0; round < 90; round++) assert.deepEqual(await ways[round % ways.length](key), rows);
    }),
  );
});

test('a call does not wait long for a lock, and the next one works', async () => {
  await cluster.sql('CREATE TABLE busy AS SELECT 1 AS n; GRANT SELECT ON busy TO north');
  const key = await cluster.createKey('waiter', 'north', { settings: { lock_timeout: '50ms' } });
  const session = await cluster.session();
  await session.query('BEGIN; LOCK busy');
  assert.match(textOf(await cluster.call(key, 'execute_query_sql', { sql: 'TABLE busy' })), /SQLSTATE 55P03/);
  await session.query('ROLLBACK');
  assert.deepEqual(await cluster.query(key, 'TABLE busy'), [{ n: 1 }]);
});

test('a kept plan is checked again when its table changes during the call', async () => {
  await cluster.sql(`
    CREATE TABLE swapped (id int PRIMARY KEY); CREATE TABLE secret (id int PRIMARY KEY);
    INSERT INTO swapped VALUES (1); INSERT INTO secret VALUES (2);
    GRANT SELECT ON swapped, secret TO north`);
  const key = await cluster.createKey('swapper', 'north', { tables: ['swapped'] });
  const read = () => cluster.call(key, 'read_records', { entity: 'swapped' });
  assert.deepEqual(jsonOf(await read()).value, [{ id: 1 }]);

  const session = await cluster.session();
  await session.query('BEGIN; ALTER TABLE swapped RENAME TO former; ALTER TABLE secret RENAME TO swapped');
  const waiting = read();
  await waitUntil(() => cluster.value('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted'));
  await session.query('COMMIT');
  const result = await waiting;
  assert.ok(result.isError);
  assert.match(textOf(result), /does not have permission to access table/);
});

test('nothing that is set for the superuser reaches a key', async () => {
  await cluster.sql(`
    ALTER ROLE postgres SET work_mem = '77MB';
    ALTER ROLE postgres SET session_replication_role = replica;
    ALTER ROLE postgres SET app.tenant = 1`);
  await cluster.restart();
  const key = await cluster.createKey('plain', 'north');
  assert.deepEqual(
    await cluster.query(
      key,
      `SELECT current_setting('work_mem') AS memory, current_setting('session_replication_role') AS replication,
         nullif(current_setting('app.tenant', true), '') AS tenant`,
    ),
    [{ memory: '4MB', replication: 'origin', tenant: null }],
  );
});
