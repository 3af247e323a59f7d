// Good and bad calls from 200 connections, with DDL going on, for MINUTES.
// Every answer is checked, and memory and descriptors must stay flat.
import assert from 'node:assert/strict';
import http from 'node:http';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import {
  descriptorCount, ERAS, jsonOf, openSocket, privateMemory, request, rpcRequest, SANITIZED, seededRandom, startCluster, textOf,
  waitUntil, wireFormat,
} from '../lib/index.js';

const MINUTES = Number(process.env.MINUTES ?? 15);
const CONNECTIONS = 200;
const ROWS = 10_000;
const SAMPLES = 60;
const MB = 2 ** 20;

// The slow query would load LLVM, whose memory is the server's and comes and goes.
const cluster = await startCluster({ jit: 'off', 'mcpsql.queue_timeout': '60s', 'mcpsql.idle_timeout': '1h', 'mcpsql.audit_retention': '1d' });
after(() => cluster.destroy());

await cluster.psql(`
  CREATE TABLE items AS SELECT id, 'Item ' || id AS name, 0 AS touched FROM generate_series(1, ${ROWS}) AS id;
  ALTER TABLE items ADD PRIMARY KEY (id);
  CREATE TABLE secrets (secret text);
  CREATE ROLE agent;
  GRANT SELECT, UPDATE ON items TO agent;
  SELECT mcpsql.create_tool('item_name', 'The name of an item', 'SELECT name FROM items WHERE id = {{id}}');
  SELECT mcpsql.publish_tool('item_name')`);
const createKey = (name, args) => cluster.createKey(name, 'agent', { tools: ['*'], rate_limit: 100_000_000, ...args });
const key = await createKey('direct', { approval: 'none' });
const asking = await createKey('asking');
const hasty = await createKey('hasty', { timeout: '20 ms' });
const throttled = await createKey('throttled', { rate_limit: 1 });

let committed = 0;

function assertFails(result, pattern) {
  assert.ok(result.isError, textOf(result));
  assert.match(textOf(result), pattern);
}

/** Each takes a random id and the options of its connection. */
const ACTIONS = {
  query: async (id, options) =>
    assert.deepEqual(await cluster.query(key, `SELECT name FROM items WHERE id = ${id}`, options), [{ name: `Item ${id}` }]),
  truncated: async (id, options) =>
    assert.match((await cluster.call(key, 'execute_query_sql', { sql: 'TABLE items' }, options)).content[1].text, /^Truncated:/),
  record: async (id, options) =>
    assert.equal(jsonOf(await cluster.call(key, 'read_records', { entity: 'items', filter: `id eq ${id}` }, options)).value[0].id, id),
  aggregate: async (id, options) => assert.deepEqual(jsonOf(await cluster.call(key, 'aggregate_records',
    { entity: 'items', function: 'count', filter: `id le ${id}` }, options)).value, [{ count: id }]),
  custom: async (id, options) => assert.deepEqual(jsonOf(await cluster.call(key, 'item_name', { id }, options)), [{ name: `Item ${id}` }]),
  list: async (id, options) => assert.match((await cluster.rpc(key, 'tools/list', {}, options)).text, /item_name/),
  search: async (id, options) => assert.match(textOf(await cluster.call(key, 'search_schema', { query: 'item' }, options)), /items/),
  describe: async (id, options) => assert.match(textOf(await cluster.call(key, 'describe_entities', {}, options)), /touched/),

  async write(id, options) {
    const sql = `UPDATE items SET touched = touched + 1 WHERE id = ${id}`;
    assert.match(textOf(await cluster.call(key, 'execute_dml_sql', { sql }, options)), /^Success \| affectedRows=1 /);
    committed++;
  },
  async declined(id, options) {
    const params = { name: 'execute_dml_sql', arguments: { sql: `UPDATE items SET touched = -1 WHERE id = ${id}` } };
    const call = async (more) => (await cluster.rpc(asking, 'tools/call', { ...params, ...more },
      { ...options, era: 'modern', capabilities: { elicitation: {} } })).json.result;
    const { requestState, inputRequests, ...refusal } = await call();
    assert.ok(inputRequests, JSON.stringify(refusal));
    assertFails(await call({ requestState, inputResponses: { [Object.keys(inputRequests)[0]]: { action: 'decline' } } }), /cancelled/);
  },

  'syntax error': async (id, options) => assertFails(await cluster.call(key, 'execute_query_sql', { sql: `SELECT ${id} FROM` }, options), /42601/),
  'runtime error': async (id, options) => assertFails(await cluster.call(key, 'execute_query_sql', { sql: `SELECT ${id} / 0` }, options), /22012/),
  denied: async (id, options) => assertFails(await cluster.call(key, 'execute_query_sql', { sql: 'TABLE secrets' }, options), /secrets/),
  'bad filter': async (id, options) =>
    assertFails(await cluster.call(key, 'read_records', { entity: 'items', filter: `id eq (${id}` }, options), /InvalidArguments/),
  'bad key': async (id, options) => assert.equal((await cluster.rpc(`${key.slice(0, -6)}${100_000 + id}`, 'tools/list', {}, options)).status, 401),
  'bad JSON': async (id, { agent }) =>
    assert.equal((await request(cluster.url, { ...rpcRequest(key, 'ping'), body: `{"id":${id},`, agent })).status, 400),
  throttled: async (id, options) => assert.ok([200, 429].includes(
    (await cluster.rpc(throttled, 'tools/call', { name: 'get_schemas' }, options)).status)),
  async vanish(id, { era }) {
    const socket = await openSocket(cluster.port);
    socket.write(wireFormat(rpcRequest(key, 'tools/call', { name: 'item_name', arguments: { id } }, { era })), () => socket.destroy());
  },
};

/** These hold an executor for long, so they come seldom. */
const timeOut = async (id, options) => assertFails(await cluster.call(hasty, 'execute_query_sql',
  { sql: 'SELECT count(*) FROM items AS a, items AS b, items AS c' }, options), /57014/);

const deadline = Date.now() + MINUTES * 60_000;
let failed = false;
let calls = 0;

/** Repeats `step` until the deadline, or until any loop fails. */
async function repeat(step) {
  try {
    for (let turn = 0; Date.now() < deadline && !failed; turn++) await step(turn);
  } catch (error) {
    failed = true;
    throw error;
  }
}

function connection(number) {
  const random = seededRandom(number);
  const options = { era: ERAS[number % 2], agent: new http.Agent({ keepAlive: true, maxSockets: 1 }) };
  return repeat(async () => {
    await (random.bool(0.002) ? timeOut : random.pick(Object.values(ACTIONS)))(random.int(1, ROWS), options);
    calls++;
  }).finally(() => options.agent.destroy());
}

const changeSchema = () => repeat(async (turn) => {
  for (const statement of [
    `CREATE TABLE passing_${turn} (id int PRIMARY KEY); GRANT SELECT ON passing_${turn} TO agent`,
    `SELECT mcpsql.create_key('passing_${turn}', 'agent', tables => '{passing_${turn}}')`,
    `ALTER TABLE passing_${turn} RENAME TO renamed`,
    `COMMENT ON TABLE items IS 'As of turn ${turn}'`,
    'ALTER TABLE items ALTER touched SET DEFAULT 0',
    `SELECT mcpsql.revoke_key('passing_${turn}')`,
    'DROP TABLE renamed',
  ]) {
    await cluster.sql(statement);
    await sleep(100);
  }
});

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

test(`${MINUTES} minutes of mixed calls from ${CONNECTIONS} connections`, async (t) => {
  const samples = [];
  const sample = () => repeat(async (turn) => {
    await sleep((MINUTES * 60_000) / SAMPLES);
    const largest = (title, measure) => Math.max(...cluster.processes(title).map(({ pid }) => measure(pid)));
    if (Date.now() > deadline) return;
    samples.push({
      'gateway MB': largest(/mcpsql gateway/, privateMemory) / MB,
      'executor MB': largest(/mcpsql executor/, privateMemory) / MB,
      'gateway descriptors': largest(/mcpsql gateway/, descriptorCount),
      'executor descriptors': largest(/mcpsql executor/, descriptorCount),
    });
    if (turn % 4 === 3) console.log(`${calls} calls; ${Object.entries(samples.at(-1)).map(([name, value]) => `${+value.toFixed(1)} ${name}`).join(', ')}`);
  });
  const [gateway] = cluster.processes(/mcpsql gateway/);
  const idleDescriptors = descriptorCount(gateway.pid);
  await Promise.all([sample(), changeSchema(), ...Array.from({ length: CONNECTIONS }, (_, i) => connection(i + 1))]);

  await t.test('every acknowledged write, and no other, is in the table', async () => {
    assert.ok(committed > 0);
    assert.equal(await cluster.value('SELECT sum(touched)::int FROM items'), committed);
  });
  await t.test('the gateway closes every connection', () => waitUntil(() => descriptorCount(gateway.pid) <= idleDescriptors + 2));

  // The first quarter fills the caches.
  const quarter = samples.length >> 2;
  for (const [name, slack] of Object.entries({ 'gateway MB': 1, 'executor MB': 2, 'gateway descriptors': 20, 'executor descriptors': 10 })) {
    await t.test(`${name} stay flat`, { skip: SANITIZED && name.endsWith('MB') }, () => {
      const [early, late] = [samples.slice(quarter, 2 * quarter), samples.slice(-quarter)].map((part) => median(part.map((one) => one[name])));
      assert.ok(late <= early + slack, `${early} in the second quarter, ${late} in the last`);
    });
  }
});
