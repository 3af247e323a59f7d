// The record tools through the official clients, and the plans behind them.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { ERAS, jsonOf, startCluster, textOf } from '../lib/index.js';

const cluster = await startCluster({
  shared_preload_libraries: 'mcpsql,auto_explain',
  'auto_explain.log_min_duration': 0,
  'auto_explain.log_analyze': 'on',
  'auto_explain.log_timing': 'off',
  'mcpsql.max_workers': 1,
  'mcpsql.max_rows': 10_000,
  'mcpsql.max_result_size': '1MB',
  min_parallel_table_scan_size: 0,
  parallel_setup_cost: 100,
});
after(() => cluster.destroy());

await cluster.sql(`
  CREATE ROLE agent;
  ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO agent;
  CREATE TABLE event (id bigint PRIMARY KEY, kind int NOT NULL, rank int, note text);
  INSERT INTO event SELECT n, n % 3, nullif(n % 10000, 0) FROM generate_series(1, 50000) n;
  CREATE INDEX ON event (rank, id);
  CREATE TABLE line (kind int, id int, PRIMARY KEY (kind, id));
  INSERT INTO line SELECT kind, id FROM event;
  ANALYZE;
  CREATE TYPE speed AS ENUM ('slow', 'fast');
  CREATE FUNCTION "shippingCost"(weights numeric[], speed speed, "größe" int DEFAULT 1, day date DEFAULT NULL)
    RETURNS numeric LANGUAGE sql STABLE RETURN weights[1] * "größe";
  SELECT mcpsql.set_entity('"shippingCost"', description => 'Quotes a parcel', custom_tool => true);
`);
const writer = await cluster.createKey('writer', 'agent', { tools: ['records'] });
const reader = await cluster.createKey('reader', 'agent');

const READING = ['describe_entities', 'read_records', 'aggregate_records', 'execute_entity'];
const WRITING = ['create_record', 'update_record', 'delete_record'];

const toolsOf = async (key) => (await cluster.rpc(key, 'tools/list')).json.result.tools;

test('the tools are listed briefly, with schemas that every client takes', async () => {
  const tools = await toolsOf(writer);
  assert.deepEqual(tools.map(({ name }) => name).filter((name) => name !== 'get_write_status').sort(), [...READING, ...WRITING].sort());
  const size = (names) => JSON.stringify(tools.filter(({ name }) => names.includes(name))).length;
  assert.ok(size(READING) <= 3200, `${size(READING)} bytes`);
  assert.ok(size(WRITING) <= 1600, `${size(WRITING)} bytes`);

  for (const { inputSchema } of tools) {
    assert.doesNotMatch(JSON.stringify(inputSchema), /"(\$\w+|oneOf|anyOf|allOf|format)":/);
    for (const { type, items } of Object.values(inputSchema.properties)) {
      assert.equal(typeof (type === 'array' ? items.type : type), 'string');
    }
  }
});

test('a routine is listed with its parameters', async () => {
  const tool = (await toolsOf(reader)).find(({ name }) => name === 'shipping_cost');
  assert.equal(tool.description, 'Quotes a parcel');
  assert.equal(tool.annotations.readOnlyHint, true);
  assert.deepEqual(tool.inputSchema, {
    type: 'object',
    properties: {
      weights: { type: 'array', items: { type: 'number' } },
      speed: { type: 'string', enum: ['slow', 'fast'] },
      arg3: { type: 'integer' },
      day: { type: 'string', description: 'date' },
    },
    required: ['weights', 'speed'],
  });
  const result = await cluster.call(reader, 'shipping_cost', { weights: [1.5], speed: 'fast', arg3: 3 });
  assert.deepEqual(jsonOf(result).value, [{ shippingCost: 4.5 }]);
});

for (const era of ERAS) {
  test(`the ${era} client is asked before a record changes`, async () => {
    const prompts = [];
    let approve = false;
    const client = await cluster.client(writer, {
      era,
      onElicit({ message }) {
        prompts.push(message);
        return { action: 'accept', content: { approve } };
      },
    });
    const note = `by the ${era} client`;
    const update = () =>
      client.callTool({ name: 'update_record', arguments: { entity: 'event', keys: { id: 7 }, fields: { note } } });
    const stored = () => cluster.value('SELECT note FROM event WHERE id = 7');

    const declined = await update();
    assert.equal(declined.isError, true);
    assert.equal(JSON.parse(textOf(declined)).error.type, 'ApprovalDeclined');
    assert.notEqual(await stored(), note);

    approve = true;
    assert.deepEqual(jsonOf(await update()), { value: [{ id: 7, kind: 1, rank: 7, note }], status: 'success' });
    assert.equal(await stored(), note);
    assert.deepEqual(prompts.map((prompt) => prompt.includes(note)), [true, true]);
  });
}

test('a cursor outlasts a rotation of its key, and serves on a standby', async () => {
  const args = { entity: 'event', select: 'id', first: 1 };
  const page = jsonOf(await cluster.call(await cluster.createKey('rotated', 'agent'), 'read_records', args));
  const key = await cluster.value("SELECT mcpsql.rotate_key('rotated')");
  const standby = await cluster.standby();
  await cluster.waitForReplay(standby);
  for (const server of [cluster, standby]) {
    assert.deepEqual(jsonOf(await server.call(key, 'read_records', { ...args, after: page.after })).value, [{ id: 2 }]);
  }
});

/** What auto_explain logs for the eighth such call, by which time a generic plan may be in use. */
async function planOf(tool, args) {
  let from;
  for (let i = 0; i < 8; i++) {
    from = cluster.log().length;
    jsonOf(await cluster.call(reader, tool, args));
  }
  return cluster.log().slice(from);
}

test('a late page reads no more rows than it returns', async () => {
  for (const query of [
    { entity: 'event' },
    { entity: 'event', orderby: 'id desc' },
    { entity: 'event', orderby: 'rank' },
    { entity: 'event', orderby: 'rank desc, id desc' },
    { entity: 'line' },
  ]) {
    let cursor;
    for (let i = 0; i < 4; i++) {
      cursor = jsonOf(await cluster.call(reader, 'read_records', { ...query, select: 'id', first: -1, after: cursor })).after;
    }
    const plan = await planOf('read_records', { ...query, after: cursor });
    assert.match(plan, /Index (Only )?Scan.*actual rows=101\b/, plan);
    assert.doesNotMatch(plan, /Rows Removed|Sort/, plan);
  }
});

test('an aggregate keeps its parallel plan', async () => {
  const args = { entity: 'event', function: 'sum', field: 'rank', groupby: ['kind'], filter: 'kind lt 5' };
  assert.match(await planOf('aggregate_records', args), /Workers Launched: [1-9]/);
});
