// Requests that last: cancellation, questions to a person, and notifications.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';

import { ERAS, openRequest, openSession, request, rpcRequest, run, startCluster, textOf, waitUntil } from '../lib/index.js';

const ENDLESS = {
  name: 'execute_query_sql',
  arguments: { sql: 'SELECT count(*) FROM generate_series(1, 9999) a, generate_series(1, 9999) b, generate_series(1, 9999) c' },
};
const YES = { action: 'accept', content: { approve: true } };
const FORMS = { elicitation: {} };

let cluster, key, writer;

before(async () => {
  // With one executor, any running query makes all of them busy.
  cluster = await startCluster({ 'mcpsql.max_workers': 1, 'mcpsql.queue_timeout': '60s', 'mcpsql.timeout': '60s', max_prepared_transactions: 1 });
  await cluster.sql('CREATE ROLE clerk; CREATE TABLE note (id int PRIMARY KEY); GRANT ALL ON note TO clerk');
  key = await cluster.createKey('reader', 'clerk');
  writer = await cluster.createKey('writer', 'clerk', { tools: ['*'] });
});
after(() => cluster.destroy());

const running = () => cluster.value("SELECT count(*)::int FROM pg_stat_activity WHERE application_name = 'reader' AND state = 'active'");
const untilRunning = (count) => waitUntil(async () => (await running()) === count);
const stopsWithinASecond = () => waitUntil(async () => (await running()) === 0, { timeout: 1000 });
const start = (...args) => openRequest(cluster.url, rpcRequest(...args));
const next = async (messages) => (await messages.next()).value;

describe('cancellation', () => {
  for (const era of ERAS) {
    test(`the ${era} client stops a query that holds every executor`, async () => {
      const client = await cluster.client(key, { era });
      const controller = new AbortController();
      const options = { signal: controller.signal };
      const call = era === 'modern' ? client.callTool(ENDLESS, options) : client.callTool(ENDLESS, undefined, options);
      await untilRunning(1);
      controller.abort();
      await assert.rejects(call);
      await stopsWithinASecond();
      assert.deepEqual(await cluster.query(key, 'SELECT 1 AS n'), [{ n: 1 }]);
      await client.close();
    });

    test(`a ${era} client's hang-up stops its query, and one still queued never runs`, async () => {
      const hangUp = (params) => {
        const controller = new AbortController();
        request(cluster.url, { ...rpcRequest(key, 'tools/call', params, { era }), signal: controller.signal }).catch(() => {});
        return () => controller.abort();
      };
      const first = hangUp(ENDLESS);
      await untilRunning(1);
      const second = hangUp({ ...ENDLESS, arguments: { sql: 'SELECT \'never\'' } });
      const waiting = () => cluster.value('SELECT count(*)::int FROM mcpsql_store.waiting_jobs()');
      await waitUntil(async () => (await waiting()) === 1);
      second();
      await waitUntil(async () => (await waiting()) === 0);
      first();
      await stopsWithinASecond();
      assert.equal(await cluster.value("SELECT count(*)::int FROM mcpsql.audit_log WHERE statement LIKE '%never%'"), 0);
    });
  }

  test('a timeout stops a query, and the next call works', async () => {
    const hasty = await cluster.createKey('hasty', 'clerk', { timeout: '300 ms' });
    const began = Date.now();
    assert.match(textOf(await cluster.call(hasty, ENDLESS.name, ENDLESS.arguments)), /statement timeout \(SQLSTATE 57014\)/);
    assert.ok(Date.now() - began >= 300 && Date.now() - began < 1300);
    assert.deepEqual(await cluster.sql("SELECT FROM pg_stat_activity WHERE application_name = 'hasty' AND state = 'active'"), []);
    assert.deepEqual(await cluster.query(hasty, 'SELECT 1 AS n'), [{ n: 1 }]);
  });

  test('only its own session and key can cancel a request, which then gets no response', async () => {
    const [session, stranger] = [await openSession(cluster.url, key), await openSession(cluster.url, key)];
    const cancel = (credential, id, requestId) => cluster.rpc(credential, 'notifications/cancelled', { requestId }, { session: id });
    const call = cluster.rpc(key, 'tools/call', ENDLESS, { session, id: 7 });
    await untilRunning(1);
    const misses = [cancel(key, stranger, 7), cancel(writer, session, 7), cancel(key, session, '7'), cancel(key, undefined, 7)];
    await waitUntil(() => cluster.value('SELECT count(*) = 4 FROM mcpsql_store.waiting_jobs()'));
    assert.equal(await running(), 1);

    assert.equal((await cancel(key, session, 7)).status, 202);
    const { status, text } = await call;
    assert.deepEqual([status, text], [200, '']);
    assert.deepEqual((await Promise.all(misses)).map((miss) => miss.status), [202, 404, 202, 202]);
  });

  test('ending a session stops its query and its stream', async () => {
    const { headers } = rpcRequest(key, 'ping', {}, { session: await openSession(cluster.url, writer), headers: { authorization: `Bearer ${writer}` } });
    const stream = await openRequest(cluster.url, { method: 'GET', headers });
    const session = await cluster.session();
    await cluster.reload({ 'mcpsql.max_workers': 2 });
    const call = request(cluster.url, { headers, body: rpcRequest(key, 'tools/call', ENDLESS).body });
    const active = async () => (await session.query("SELECT FROM pg_stat_activity WHERE application_name = 'writer' AND state = 'active'")).rowCount;
    await waitUntil(active);
    assert.equal((await request(cluster.url, { method: 'DELETE', headers })).status, 200);
    assert.deepEqual([(await call).text, await stream.text()], ['', ':\n\n']);
    await waitUntil(async () => !(await active()));
    await cluster.reload({ 'mcpsql.max_workers': 1 });
    await waitUntil(() => cluster.processes(/mcpsql executor/).length <= 1);
  });

  test('the rest of a batch is still answered', async () => {
    const options = { version: '2025-03-26' };
    options.session = await openSession(cluster.url, key, options);
    const parts = [['tools/call', ENDLESS], ['tools/call', ENDLESS], ['ping']].map(([method, params], id) => rpcRequest(key, method, params, { ...options, id }));
    const batch = request(cluster.url, { headers: parts[0].headers, body: parts.map(({ body }) => body) });
    await untilRunning(1);
    for (const requestId of [1, 0]) await cluster.rpc(key, 'notifications/cancelled', { requestId }, options);
    assert.deepEqual((await batch).json, [{ jsonrpc: '2.0', id: 2, result: {} }]);
  });
});

describe('questions', () => {
  let lastNote = 0;
  const insert = () => ({ name: 'execute_dml_sql', arguments: { sql: `INSERT INTO note VALUES (${++lastNote})` } });
  const inserted = () => cluster.value('SELECT EXISTS (SELECT FROM note WHERE id = $1)', [lastNote]);
  const queued = () => cluster.value('SELECT EXISTS (SELECT FROM mcpsql.pending_writes w WHERE w::text LIKE $1)', [`%VALUES (${lastNote})%`]);
  const answer = (credential, session, id, result) =>
    request(cluster.url, { headers: rpcRequest(credential, 'ping', {}, { session }).headers, body: { jsonrpc: '2.0', id, result } });

  async function ask() {
    const session = await openSession(cluster.url, writer, { capabilities: FORMS });
    const stream = await start(writer, 'tools/call', insert(), { session, id: 'call' });
    const messages = stream.messages();
    const question = await next(messages);
    assert.equal(question.method, 'elicitation/create');
    return { session, stream, messages, question };
  }

  for (const era of ERAS) {
    test(`the ${era} client's answer decides`, async () => {
      for (const [said, pattern] of [
        [YES, /^Success/],
        [{ action: 'accept', content: { approve: false } }, /cancelled by user/],
        [{ action: 'decline' }, /cancelled by user/],
        [{ action: 'cancel' }, /^Pending approval/],
      ]) {
        const client = await cluster.client(writer, { era, onElicit: () => said });
        assert.match(textOf(await client.callTool(insert())), pattern);
        assert.equal(await inserted(), said === YES);
        await client.close();
      }
    });
  }

  test('a question holds no executor, and only its session can answer it, once', async () => {
    const { session, messages, question } = await ask();
    assert.deepEqual(await cluster.query(key, 'SELECT 1 AS n'), [{ n: 1 }]);
    assert.equal((await answer(writer, await openSession(cluster.url, writer), question.id, YES)).status, 202);
    assert.equal((await answer(key, session, question.id, YES)).status, 404);
    assert.equal((await answer(writer, session, 'call', YES)).status, 202);
    assert.equal(await inserted(), false);

    for (let i = 0; i < 2; i++) assert.equal((await answer(writer, session, question.id, YES)).status, 202);
    assert.match(textOf((await next(messages)).result), /^Success/);
    assert.equal(await next(messages), undefined);
  });

  test('the write is queued when the client leaves or cancels', async () => {
    (await ask()).stream.close();
    await waitUntil(queued);

    const { session, messages, question } = await ask();
    await cluster.rpc(writer, 'notifications/cancelled', { requestId: 'call' }, { session });
    assert.deepEqual((await next(messages)).params, { requestId: question.id });
    assert.equal(await next(messages), undefined);
    assert.deepEqual([await queued(), await inserted()], [true, false]);
  });

  test('an unanswered question is withdrawn in time', async () => {
    await cluster.reload({ 'mcpsql.approval_timeout': '200ms' });
    const { messages } = await ask();
    assert.equal((await next(messages)).method, 'notifications/cancelled');
    assert.match(textOf((await next(messages)).result), /^Pending approval/);
  });
});

describe('changes of the tool list', () => {
  const listen = async (server, credential) => {
    const params = { notifications: { toolsListChanged: true, promptsListChanged: true } };
    const messages = (await openRequest(server.url, rpcRequest(credential, 'subscriptions/listen', params, { era: 'modern', id: 5 }))).messages();
    assert.deepEqual((await next(messages)).params, {
      notifications: { toolsListChanged: true }, _meta: { 'io.modelcontextprotocol/subscriptionId': 5 },
    });
    return messages;
  };
  const hearsOfChange = async (messages) => {
    let message;
    next(messages).then((heard) => (message = heard), () => {});
    assert.equal((await waitUntil(() => message, { what: 'a notification' })).method, 'notifications/tools/list_changed');
  };
  const changeTools = (name, ...tools) => cluster.sql('SELECT mcpsql.alter_key($1, tools => $2)', [name, tools]);

  for (const era of ERAS) {
    test(`the ${era} client learns of one`, async () => {
      let names;
      const onChanged = (_, tools) => (names = tools.map(({ name }) => name));
      const client = await cluster.client(await cluster.createKey(era, 'clerk'), { era, client: { listChanged: { tools: { onChanged, debounceMs: 0 } } } });
      // The legacy client opens its stream in the background.
      let turn = 0;
      await waitUntil(async () => names ?? void (await changeTools(era, ++turn % 2 ? 'get_schemas' : 'get_tables')), { interval: 150 });
      assert.equal(names.length, 1);
      await client.close();
    });
  }

  test('a stream hears only of its own list, and ends with its key', async () => {
    const [first, second] = [await cluster.createKey('first', 'clerk'), await cluster.createKey('second', 'clerk')];
    const twins = [await listen(cluster, first), await listen(cluster, first)];
    const bystander = await listen(cluster, second);
    await changeTools('first', 'get_schemas');
    for (const messages of twins) await hearsOfChange(messages);

    await cluster.sql("SELECT mcpsql.revoke_key('first'), mcpsql.revoke_key('second')");
    for (const messages of [bystander, ...twins]) {
      assert.equal((await next(messages)).result.resultType, 'complete');
      assert.equal(await next(messages), undefined);
    }
  });

  test('a change is heard though the session that made it is slow to finish its commit', async () => {
    const server = await startCluster({ 'mcpsql.max_workers': 1 });
    cluster.defer(() => server.destroy());
    await server.sql('CREATE ROLE clerk');
    const messages = await listen(server, await server.createKey('slow', 'clerk'));
    const session = await server.session();

    // On one CPU, a process of idle priority gives way to any that it wakes.
    const [, cpu] = readFileSync('/proc/self/status', 'utf8').match(/^Cpus_allowed_list:\s*(\d+)/m);
    for (const { pid } of [{ pid: session.processID }, ...server.processes(/mcpsql/)]) await run('taskset', ['-pc', cpu, pid]);
    await run('chrt', ['--idle', '-p', 0, session.processID]);
    for (const tool of ['get_schemas', 'get_tables', 'get_columns']) {
      // Waits out the pause that the gateway leaves between two looks.
      await session.query(`SELECT pg_sleep(0.15), mcpsql.alter_key('slow', tools => '{${tool}}')`);
      await hearsOfChange(messages);
    }
  });

  test('a client that listed the tools between a change and its undoing is told', async () => {
    const credential = await cluster.createKey('undone', 'clerk');
    const messages = await listen(cluster, credential);
    await changeTools('undone', 'get_schemas');
    await hearsOfChange(messages);

    await changeTools('undone', 'get_tables');
    assert.equal((await cluster.rpc(credential, 'tools/list')).json.result.tools[0].name, 'get_tables');
    await changeTools('undone', 'get_schemas');
    await hearsOfChange(messages);
  });

  test("a change by DDL to a tool's input schema is heard", async () => {
    await cluster.sql(`CREATE TYPE mood AS ENUM ('calm');
      SELECT mcpsql.create_tool('feel', 'Echoes a mood.', 'SELECT {{mood}}::mood'), mcpsql.publish_tool('feel')`);
    const messages = await listen(cluster, await cluster.createKey('moody', 'clerk'));
    await cluster.sql("ALTER TYPE mood ADD VALUE 'cross'");
    await hearsOfChange(messages);
    await cluster.sql("ALTER TYPE mood ADD VALUE 'glad'");
    await hearsOfChange(messages);
  });

  test('temporary tables wake no executor for a stream', async () => {
    const server = await startCluster({ 'mcpsql.idle_timeout': '3s' });
    cluster.defer(() => server.destroy());
    await server.sql('CREATE ROLE clerk');
    await listen(server, await server.createKey('idle', 'clerk'));
    await waitUntil(async () => {
      await server.sql('CREATE TEMP TABLE scratch (id serial PRIMARY KEY); CREATE INDEX ON scratch (id); DROP TABLE scratch');
      return server.processes(/mcpsql executor/).length === 0;
    }, { interval: 200 });
  });

  test('a change in a prepared transaction is heard when it commits', async () => {
    const credential = await cluster.createKey('prepared', 'clerk');
    await cluster.sql("BEGIN; SELECT mcpsql.alter_key('prepared', tools => '{get_schemas}'); PREPARE TRANSACTION 'tools'");
    const messages = await listen(cluster, credential);
    await (await cluster.session()).query("COMMIT PREPARED 'tools'");
    await hearsOfChange(messages);
  });

  test('a standby tells of a change on the primary, with no executor kept meanwhile', async () => {
    const credential = await cluster.createKey('remote', 'clerk');
    const standby = await cluster.standby({ 'mcpsql.idle_timeout': '100ms' });
    const messages = await listen(standby, credential);
    await waitUntil(() => standby.processes(/mcpsql executor/).length === 0);
    await changeTools('remote', 'get_schemas');
    await hearsOfChange(messages);

    await standby.stop();
    assert.equal((await next(messages)).id, 5, 'shutdown answers the request');
  });
});
