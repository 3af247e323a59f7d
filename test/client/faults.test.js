// Processes that end, resources that run out, and what doctor() says of them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { runningNanoseconds, SANITIZED, startCluster, textOf, waitUntil } from '../lib/index.js';

async function startServing(settings, options) {
  const cluster = await startCluster(settings, options);
  await cluster.sql('CREATE ROLE reader; CREATE TABLE t AS SELECT 1 AS n; GRANT SELECT ON t TO reader');
  return [cluster, await cluster.createKey('k', 'reader', { functions: ['pg_sleep'], rate_limit: 10_000_000 })];
}

const findings = async (cluster) =>
  (await cluster.sql('SELECT * FROM mcpsql.doctor()')).map(({ problem, fix }) => `${problem}: ${fix}`).join('\n');

describe('a serving cluster', () => {
  let cluster, key;
  before(async () => ([cluster, key] = await startServing()));
  after(() => cluster.destroy());

  const send = (sql) => cluster.rpc(key, 'tools/call', { name: 'execute_query_sql', arguments: { sql } });
  const assertServes = async () => assert.deepEqual(await cluster.query(key, 'TABLE t'), [{ n: 1 }]);
  const sleeper = () =>
    cluster.value(`SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query = 'SELECT pg_sleep(25)'`);
  const terminate = (type) =>
    cluster.sql('SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type = $1', [type]);

  /** Runs `disturb(progress)` under eight callers, and resolves to how many of their calls failed. */
  async function underLoad(disturb) {
    let [running, answered, failed] = [true, 0, 0];
    const callers = Array.from({ length: 8 }, async (_, id) => {
      while (running) {
        const result = (await send(`SELECT ${id} AS id`).catch(() => null))?.json?.result;
        if (!result || result.isError) failed++;
        else {
          assert.equal(textOf(result), `[{"id":${id}}]`);
          answered++;
        }
      }
    });
    const progress = (goal = answered + 30) => waitUntil(() => answered >= goal, { what: 'calls to be answered' });
    try {
      await progress();
      await disturb(progress);
    } finally {
      running = false;
      await Promise.all(callers);
    }
    return failed;
  }

  test('doctor() finds nothing', async () => assert.equal(await findings(cluster), ''));

  test('a slow call among quick ones holds none of them up, and the gateway sleeps meanwhile', async () => {
    const [{ pid }] = cluster.processes(/mcpsql gateway/);
    let slow;
    assert.equal(await underLoad(async (progress) => {
      slow = send('SELECT pg_sleep(25)');
      await waitUntil(sleeper);
      await progress();
    }), 0);
    await waitUntil(async () => {
      const before = runningNanoseconds(pid);
      await sleep(100);
      return runningNanoseconds(pid) === before;
    }, { what: 'the gateway to sleep' });
    await cluster.sql('SELECT pg_cancel_backend($1)', [await sleeper()]);
    assert.match(textOf((await slow).json.result), /57014/);
  });

  for (const signal of ['pg_cancel_backend', 'pg_terminate_backend']) {
    test(`${signal} of a busy executor fails that call alone`, async () => {
      const reply = send('SELECT pg_sleep(25)');
      await cluster.sql(`SELECT ${signal}($1)`, [await waitUntil(sleeper)]);
      const { json } = await reply;
      assert.ok(json.error ?? json.result.isError);
      await assertServes();
    });
  }

  test('a terminated gateway cancels its calls, and comes back', async () => {
    const reply = send('SELECT pg_sleep(25)').catch(() => null);
    await waitUntil(sleeper);
    await terminate('mcpsql gateway');
    await reply;
    await waitUntil(async () => !(await sleeper()));
    await cluster.waitForGateway();
    await assertServes();
  });

  test('a SQL caller that leaves cancels its call', async () => {
    const session = await cluster.session();
    const call = session.query(`SELECT mcpsql.call('k', 'execute_query_sql', '{"sql": "SELECT pg_sleep(25)"}')`);
    const failure = assert.rejects(call, /terminating connection/);
    await waitUntil(sleeper);
    await cluster.sql('SELECT pg_terminate_backend($1)', [session.processID]);
    await failure;
    await waitUntil(async () => !(await sleeper()));
  });

  test('workers can be terminated under load', async () => {
    await underLoad(async (progress) => {
      for (const type of [...Array(4).fill('mcpsql executor'), 'mcpsql gateway']) {
        await terminate(type);
        await progress();
      }
    });
    await waitUntil(() => cluster.value(
      `SELECT NOT EXISTS (TABLE mcpsql.queue) AND NOT EXISTS (SELECT FROM mcpsql.workers WHERE state <> 'idle')`));
  });

  test('reloads under load lose no call', async () => {
    const failed = await underLoad(async (progress) => {
      for (const workers of [1, 6, 2, null]) {
        await cluster.reload({ 'mcpsql.max_workers': workers });
        await progress();
      }
    });
    assert.equal(failed, 0);
  });

  for (const mode of ['fast', 'smart']) {
    test(`a ${mode} shutdown under load is clean`, async () => {
      const from = cluster.log().length;
      await underLoad(() => cluster.stop(mode));
      await cluster.start();
      assert.match(cluster.log().slice(from), /database system was shut down/);
      await assertServes();
    });
  }

  test('kill -9 of an executor is recovered from', async () => {
    await underLoad(async (progress) => {
      await cluster.kill(cluster.processes(/mcpsql executor/)[0].pid);
      await progress();
    });
  });

  test('a query that eats memory fails alone', { skip: SANITIZED }, async () => {
    await cluster.restart({ 'mcpsql.max_memory': '128MB' });
    const sql = `SELECT length(string_agg(repeat('x', 100000), '')) FROM generate_series(1, 5000)`;
    const failed = await underLoad(async () => assert.match((await send(sql)).text, /out of memory/));
    assert.equal(failed, 0);
  });

  test('a query that eats temporary space fails alone, and leaves no file', async () => {
    await cluster.sql(`ALTER ROLE reader SET temp_file_limit = '5MB'`);
    const sql = 'SELECT count(*) FROM generate_series(1, 1e9::int)';
    const failed = await underLoad(async () => assert.match((await send(sql)).text, /temp_file_limit/));
    assert.equal(failed, 0);
    assert.deepEqual(await cluster.sql('SELECT * FROM pg_ls_tmpdir()'), []);

    await cluster.sql('ALTER ROLE reader RESET temp_file_limit');
    assert.notEqual((await cluster.query(key, `SELECT current_setting('temp_file_limit') AS kb`))[0].kb, '-1');
  });

  test('doctor() names a port that is taken', async (t) => {
    const squatter = net.createServer().listen(0, '127.0.0.1');
    await once(squatter, 'listening');
    t.after(() => squatter.close());
    const { port } = squatter.address();
    await cluster.reload({ 'mcpsql.listen_addresses': '127.0.0.1', 'mcpsql.port': port });
    assert.match(await waitUntil(() => findings(cluster)), new RegExp(`${port}.*in use`));
    await cluster.reload({ 'mcpsql.listen_addresses': null, 'mcpsql.port': null });
    await waitUntil(async () => (await findings(cluster)) === '');
  });

  test('without the preload the database works, and doctor() says what to add', async () => {
    await cluster.sql(`ALTER SYSTEM SET shared_preload_libraries = 'plpgsql'`);
    await cluster.stop();
    await cluster.runAsServer('pg_ctl', ['start', '-s', '-l', `${cluster.dir}/log`]);
    assert.match(await findings(cluster), /shared_preload_libraries = 'plpgsql, mcpsql'/);
    await cluster.sql(`CREATE TABLE u (n int); ALTER TABLE u RENAME n TO m; DROP TABLE u; TABLE mcpsql.keys`);
    await assert.rejects(cluster.sql(`SELECT mcpsql.call('k', 'get_schemas')`), /must be loaded at server start/);
    await cluster.sql(`SELECT mcpsql.revoke_key('k')`);
    await cluster.run('pg_dump', []);
    await cluster.sql('DROP EXTENSION mcpsql');
    await assert.rejects(cluster.psql('CREATE EXTENSION mcpsql'),
      /Set shared_preload_libraries = 'plpgsql, mcpsql' in postgresql.conf, then restart/);
  });
});

describe('with too few worker slots', () => {
  const start = async (t, slots, options) => {
    const [cluster, key] = await startServing(
      { max_worker_processes: slots, max_logical_replication_workers: 0, 'mcpsql.queue_timeout': '300ms' }, options);
    t.after(() => cluster.destroy());
    return [cluster, key];
  };
  const callFromSql = (cluster) => cluster.sql(`SELECT mcpsql.call('k', 'get_schemas')`);

  test('none for the gateway', async (t) => {
    const [cluster] = await start(t, 0, { gateway: false });
    await assert.rejects(callFromSql(cluster), /Server busy/);
    assert.match(await findings(cluster), /gateway is not running.*max_worker_processes/);
  });

  test('none for an executor', async (t) => {
    const [cluster, key] = await start(t, 1);
    assert.match((await cluster.rpc(key, 'tools/call', { name: 'get_schemas' })).text, /Server busy/);
    await assert.rejects(callFromSql(cluster), /Server busy/);
    await cluster.waitForLog(/out of background worker slots/);
    assert.match(await findings(cluster), /slots for 0 of 4 executors: Raise max_worker_processes by 4/);
  });

  test('one, which two databases share', async (t) => {
    const [cluster, key] = await start(t, 2);
    await cluster.reload({ 'mcpsql.queue_timeout': '20s' });
    await cluster.createDatabase('other');
    const other = await cluster.createKey('k', 'reader', {}, { database: 'other' });
    await Promise.all([key, other, key, other].map(async (secret) => {
      for (let n = 0; n < 5; n++) assert.deepEqual(await cluster.query(secret, `SELECT ${n} AS n`), [{ n }]);
    }));
  });
});

describe('a fast shutdown saves the counts of calls', () => {
  const savedCalls = (cluster) => cluster.value("SELECT calls::int FROM mcpsql.keys WHERE name = 'k'");

  test('though the executor is moving audit records', async (t) => {
    const [cluster, key] = await startServing({ 'mcpsql.max_workers': 1 });
    t.after(() => cluster.destroy());
    await cluster.sql(`
      CREATE FUNCTION slow(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.5); RETURN $1; END';
      CREATE INDEX ON mcpsql_store.audit (slow(tool)) WHERE tool = 'execute_query_sql'`);
    await cluster.query(key, 'SELECT 1');
    await waitUntil(() => cluster.value("SELECT true FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));
    // The postmaster signals a process and then its group, so SIGTERM can come twice.
    await cluster.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    await cluster.restart();
    assert.equal(await savedCalls(cluster), 1);
  });

  test('without waiting for a synchronous standby that is gone', async (t) => {
    const [cluster, key] = await startServing();
    t.after(() => cluster.destroy());
    await cluster.restart({ synchronous_standby_names: 'gone' });
    await cluster.query(key, 'SELECT 1');
    await cluster.restart();
    assert.equal(await savedCalls(cluster), 1);
  });
});
