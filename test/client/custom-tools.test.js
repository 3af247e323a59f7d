// Custom tools as clients meet them.  sql/custom_tools.sql covers their management.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import { ERAS, jsonOf, seededRandom, startCluster, textOf, waitUntil } from '../lib/index.js';

let cluster;
let reader;
let writer;

async function publish(name, sql, parameters = {}) {
  await cluster.sql('SELECT mcpsql.create_tool($1, $2, $3, $4)', [name, `The "${name}" tool.`, sql, parameters]);
  await cluster.sql('SELECT mcpsql.publish_tool($1)', [name]);
}
const listed = async (key, name) => (await cluster.rpc(key, 'tools/list')).json.result.tools.find((tool) => tool.name === name);

before(async () => {
  // With one executor, every call meets the plans that earlier ones left.
  cluster = await startCluster({ 'mcpsql.max_workers': 1, 'mcpsql.rate_limit': 1e6 });
  await cluster.sql(`
    CREATE ROLE agent;
    CREATE TYPE state AS ENUM ('new', 'sent');
    CREATE TABLE orders (id bigint PRIMARY KEY, tenant text, state state, placed date, total numeric);
    INSERT INTO orders SELECT n, 'tenant' || n % 2, 'new', '2024-02-29', n FROM generate_series(1, 20) n;
    GRANT ALL ON orders TO agent`);
  reader = await cluster.createKey('reader', 'agent');
  writer = await cluster.createKey('writer', 'agent', { tools: ['*'] });
  await publish('set_total', 'UPDATE orders SET total = {{total}} WHERE id = {{id}}');
});
after(() => cluster.destroy());

for (const era of ERAS) {
  test(`the ${era} client is told as a tool comes, changes and goes`, async () => {
    const name = `count_${era}`;
    let tools = [];
    const onChanged = (error, changed) => (tools = changed ?? tools);
    const client = await cluster.client(reader, { era, client: { listChanged: { tools: { onChanged, debounceMs: 0 } } } });
    const described = (description) =>
      waitUntil(() => tools.length > 0 && tools.find((tool) => tool.name === name)?.description === description);

    await publish(name, 'SELECT count(*) FROM orders WHERE id <= {{last}}');
    // The client opens its stream in the background, and may have missed the first notice.
    await waitUntil(async () => {
      await cluster.sql('SELECT mcpsql.alter_tool($1, clock_timestamp()::text), mcpsql.publish_tool($1)', [name]);
      return tools.length > 0;
    }, { interval: 200 });
    await cluster.sql("SELECT mcpsql.alter_tool($1, 'Second.'), mcpsql.publish_tool($1)", [name]);
    await described('Second.');
    assert.deepEqual(jsonOf(await client.callTool({ name, arguments: { last: 3 } })), [{ count: 3 }]);
    for (const [change, description] of [['disable', undefined], ['enable', 'Second.'], ['drop', undefined]]) {
      await cluster.sql(`SELECT mcpsql.${change}_tool($1)`, [name]);
      await described(description);
    }
  });

  test(`the ${era} client approves a write, unless a revision comes between`, async () => {
    const total = () => cluster.value('SELECT total::int FROM orders WHERE id = 1');
    let meanwhile = 'SELECT';
    const client = await cluster.client(writer, {
      era,
      async onElicit({ message }) {
        assert.match(message, /UPDATE orders/);
        await cluster.sql(meanwhile);
        return { action: 'accept', content: { approve: true } };
      },
    });
    const wanted = (await total()) + 1;
    assert.match(textOf(await client.callTool({ name: 'set_total', arguments: { id: 1, total: wanted } })), /^Success \| affectedRows=1/);
    meanwhile = "SELECT mcpsql.publish_tool('set_total')";
    const voided = await client.callTool({ name: 'set_total', arguments: { id: 1, total: 0 } });
    assert.match(textOf(voided), /^DML execution cancelled/);
    assert.equal(await total(), wanted);
  });
}

test('a new revision takes a tool\'s writes off the queue, whatever it does itself', async () => {
  const sql = 'UPDATE orders SET total = {{total}} WHERE id = 2';
  const queue = async (total) => textOf(await cluster.call(writer, 'queued', { total })).match(/writeId=(\d+)/)[1];
  const approve = (id) => cluster.value('SELECT mcpsql.approve($1)', [id]).catch((error) => error.message);
  await publish('queued', sql);
  assert.match(await approve(await queue(100)), /^Success/);
  for (const [change, outcome] of [
    ["rollback_tool('queued', 1)", /^DML execution cancelled: the tool changed/],
    ["alter_tool('queued', sql => 'SELECT {{total}}::int'), mcpsql.publish_tool('queued')", /no longer writes/],
    ["drop_tool('queued')", /no longer exists/],
  ]) {
    await cluster.sql("SELECT mcpsql.rollback_tool('queued', 1)");
    const id = await queue(200);
    await cluster.sql(`SELECT mcpsql.${change}`);
    assert.deepEqual(await cluster.sql('SELECT id FROM mcpsql.pending_writes'), []);
    assert.match(textOf(await cluster.call(writer, 'get_write_status', { writeId: id })), /^DML execution cancelled/);
    assert.match(await approve(id), outcome);
  }
  assert.equal(await cluster.value('SELECT total::int FROM orders WHERE id = 2'), 100);
});

test('a tool that writes is listed as such, and only for keys that may write', async () => {
  assert.equal(await listed(reader, 'set_total'), undefined);
  assert.equal((await listed(writer, 'set_total')).annotations.readOnlyHint, false);
});

test('the input schema is flat, singly typed and current', async () => {
  await publish('find', `SELECT id FROM orders WHERE id = ANY ({{ids}}) AND state = {{state}} AND placed >= {{since}}
    AND total > {{least}} AND tenant = {{tenant}} AND {{all}} LIMIT {{n}}`, {
    since: { description: 'First day', default: null },
    tenant: { enum: ['a', 'b"'] },
    n: { enum: [1, 10], default: 10 },
  });
  assert.deepEqual((await listed(reader, 'find')).inputSchema, {
    type: 'object',
    properties: {
      ids: { type: 'array', items: { type: 'integer' } },
      state: { type: 'string', enum: ['new', 'sent'] },
      since: { type: 'string', description: 'First day (date)' },
      least: { type: 'number' },
      tenant: { type: 'string', enum: ['a', 'b"'] },
      all: { type: 'boolean' },
      n: { type: 'integer', default: 10, description: 'one of 1, 10' },
    },
    required: ['ids', 'state', 'least', 'tenant', 'all'],
  });
  await cluster.sql("ALTER TYPE state ADD VALUE 'lost'");
  assert.deepEqual((await listed(reader, 'find')).inputSchema.properties.state.enum, ['new', 'sent', 'lost']);
});

test('a kept plan follows the key, its grants, policies, masks and the schema', async () => {
  await cluster.sql(`
    CREATE TABLE note AS SELECT 1 AS id, tenant FROM unnest('{a,b}'::text[]) tenant;
    GRANT SELECT ON note TO agent`);
  await publish('notes', 'SELECT * FROM note WHERE id = {{id}} ORDER BY tenant');
  const a = await cluster.createKey('a', 'agent', { claims: { tenant: 'a' } });
  const b = await cluster.createKey('b', 'agent', { claims: { tenant: 'b' }, max_rows: 1 });
  const call = (key) => cluster.call(key, 'notes', { id: 1 });
  // The server settles on a generic plan after five runs.
  const expect = async (key, rows) => {
    for (let i = 0; i < 7; i++) assert.deepEqual(jsonOf(await call(key)), rows);
  };

  await expect(a, [{ id: 1, tenant: 'a' }, { id: 1, tenant: 'b' }]);
  assert.match((await call(b)).content[1].text, /^Truncated: /);
  await cluster.sql("ALTER TABLE note ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON note USING (tenant = mcpsql.claim('tenant'))");
  await expect(a, [{ id: 1, tenant: 'a' }]);
  await expect(b, [{ id: 1, tenant: 'b' }]);
  await cluster.sql('ALTER TABLE note ADD extra int');
  await expect(a, [{ id: 1, tenant: 'a', extra: null }]);
  await cluster.sql("SELECT mcpsql.mask_column('note.tenant')");
  await expect(a, [{ id: 1, tenant: null, extra: null }]);
  await cluster.sql("SELECT mcpsql.alter_key('b', tables => '{orders}')");
  assert.equal((await call(b)).isError, true);
  await cluster.sql('REVOKE SELECT ON note FROM agent');
  assert.equal((await call(a)).isError, true);
});

test('in random templates only the marks outside comments are parameters, and values stay values', async () => {
  const random = seededRandom();
  const fillers = ['', ' ', '\r\n', '/* {{no}} /* \' */ */', "-- {{no}} ' $1\n"];
  const constants = [["'{{1}}'", '{{1}}'], ["E'\\'{'", "'{"], ["$q$'--$1$q$", "'--$1"], ["U&'\\00e9/*'", 'é/*'], ["'}'\n'{'", '}{']];
  for (let round = 0; round < 25; round++) {
    const values = {};
    const terms = random.array(random.int(1, 12), () => {
      if (random.bool(0.4)) return random.pick(constants);
      const name = random.pick(['a', 'e', 'x', 'select', 'Big_1', '_']);
      values[name] ??= random.string(random.int(0, 12)) + random.pick(['', '{{a}}', '$1']);
      return [`{{${random.pick(['', ' '])}${name}}}`, values[name]];
    });
    const gap = () => random.pick(fillers);
    const sql = `SELECT${gap()}(${terms.map(([text]) => ` ${gap()}${text}${gap()} `).join('||')})AS v`;
    await publish(`random${round}`, sql);
    assert.deepEqual(jsonOf(await cluster.call(reader, `random${round}`, values)), [{ v: terms.map(([, value]) => value).join('') }], sql);
  }
});

test('tools come back from a dump, also in another encoding', async () => {
  await publish('greet', "SELECT 'é' || {{who}} AS text, {{state}}::state", { who: { default: 'ü' } });
  await cluster.sql("CREATE DATABASE copy TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
  await cluster.psql(await cluster.run('pg_dump', ['--exclude-table-data=mcpsql_store.audit']), { database: 'copy' });
  const key = await cluster.createKey('copied', 'agent', {}, { database: 'copy' });
  assert.deepEqual(jsonOf(await cluster.call(key, 'greet', { state: 'new' })), [{ text: 'éü', state: 'new' }]);
  assert.deepEqual(jsonOf(await cluster.call(key, 'greet', { who: 'ÿ', state: 'new' })), [{ text: 'éÿ', state: 'new' }]);
});
