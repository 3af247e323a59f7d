// Tables as MCP resources, and completions, through the official clients.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';

import { ERAS, jsonOf, startCluster } from '../lib/index.js';

const TEMPLATE = 'postgres://table/{schema}/{table}';

const cluster = await startCluster({ 'mcpsql.rate_limit': 1_000_000 });
after(() => cluster.destroy());

await cluster.sql(`
  CREATE ROLE reader;
  CREATE SCHEMA "Ops" AUTHORIZATION reader;
  CREATE SCHEMA bulk AUTHORIZATION reader;
  CREATE TABLE "Ops"."Line/Item" (id int PRIMARY KEY, note text);
  COMMENT ON TABLE "Ops"."Line/Item" IS 'What was "ordered"';
  CREATE TABLE orders (id int);
  CREATE TABLE back_orders (id int);
  ${Array.from({ length: 101 }, (_, n) => `CREATE VIEW bulk.v${n} AS SELECT 1 AS n`).join(';')};
  GRANT SELECT ON ALL TABLES IN SCHEMA public, "Ops", bulk TO reader;
  CREATE TABLE order_secrets (id int)`);
const key = await cluster.createKey('k', 'reader', { tables: ['public.*', '"Ops".*'] });
const paged = await cluster.createKey('paged', 'reader', { max_result_size: 1000 });

for (const era of ERAS) {
  describe(era, async () => {
    const client = await cluster.client(key, { era });
    const complete = async (name, value, context, by = client) =>
      (await by.complete({ ref: { type: 'ref/resource', uri: TEMPLATE }, argument: { name, value }, context })).completion;

    test('the list and the template', async () => {
      assert.deepEqual((await client.listResources()).resources.map(({ uri }) => uri), [
        'postgres://table/Ops/Line%2FItem',
        'postgres://table/public/back_orders',
        'postgres://table/public/orders',
      ]);
      assert.deepEqual((await client.listResourceTemplates()).resourceTemplates.map((t) => t.uriTemplate), [TEMPLATE]);
    });

    test('a resource holds what get_columns gives', async () => {
      const uri = 'postgres://table/Ops/Line%2FItem';
      const [{ text, ...rest }] = (await client.readResource({ uri })).contents;
      assert.deepEqual(rest, { uri, mimeType: 'application/json' });
      assert.deepEqual(JSON.parse(text), {
        schema: 'Ops',
        table: 'Line/Item',
        description: 'What was "ordered"',
        columns: jsonOf(await cluster.call(key, 'get_columns', { schemaName: 'Ops', tableName: 'Line/Item' })),
      });
    });

    test('hidden, absent and malformed resources are alike unknown', async () => {
      const paths = ['public/order_secrets', 'bulk/v1', 'public/nothing', 'public', 'public/', '/orders', 'public/%ff', 'public/%00', 'public/%'];
      for (const uri of ['test://orders', ...paths.map((path) => `postgres://table/${path}`)]) {
        const { error } = (await cluster.rpc(key, 'resources/read', { uri }, { era })).json;
        assert.deepEqual([error.code, error.data], [era === 'legacy' ? -32002 : -32602, { uri }]);
        assert.doesNotMatch(error.message, /secrets|v1/);
      }
    });

    test('completions offer visible names, beginnings first', async () => {
      assert.deepEqual((await complete('schema', '')).values, ['Ops', 'public']);
      assert.deepEqual((await complete('table', 'ORD')).values, ['orders', 'back_orders']);
      assert.deepEqual((await complete('table', '', { arguments: { schema: 'Ops' } })).values, ['Line/Item']);
      assert.deepEqual((await complete('table', '', { arguments: { schema: 'bulk' } })).values, []);
      const { values, ...counts } = await complete('table', 'v', undefined, await cluster.client(paged, { era }));
      assert.deepEqual([values.length, counts], [100, { total: 101, hasMore: true }]);
    });

    test('bad params are refused as such', async () => {
      const ref = { type: 'ref/resource', uri: TEMPLATE };
      for (const [method, params] of [
        ['resources/list', { cursor: 'nonsense' }],
        ['resources/list', { cursor: [] }],
        ['resources/read', {}],
        ['completion/complete', {}],
        ['completion/complete', { ref: 1, argument: [] }],
        ['completion/complete', { ref, argument: { name: 'column', value: '' } }],
        ['completion/complete', { ref, argument: { name: 'table', value: 1 } }],
      ]) {
        const { json } = await cluster.rpc(key, method, params, { era });
        assert.ok([-32602, -32020].includes(json.error?.code), `${JSON.stringify(params)}: ${JSON.stringify(json)}`);
      }
    });
  });
}

test('a long list comes in pages that hold each table once', async () => {
  const pages = [];
  let cursor;
  do {
    const { result } = (await cluster.rpc(paged, 'resources/list', { cursor })).json;
    pages.push(result.resources.map(({ uri }) => uri));
    cursor = result.nextCursor;
  } while (cursor);
  assert.ok(pages.length > 5);
  assert.deepEqual([pages.flat().length, new Set(pages.flat()).size], [104, 104]);
});

test('a key without the discovery tools learns no names this way', async () => {
  const blind = await cluster.createKey('blind', 'reader', { tools: ['execute_query_sql'] });
  const client = await cluster.client(blind);
  assert.deepEqual((await client.listResources()).resources, []);
  const { completion } = await client.complete({ ref: { type: 'ref/resource', uri: TEMPLATE }, argument: { name: 'table', value: '' } });
  assert.deepEqual(completion.values, []);
  await assert.rejects(client.readResource({ uri: 'postgres://table/public/orders' }), /does not have permission/);
});
