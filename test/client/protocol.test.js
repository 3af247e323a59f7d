// MCP on the wire, in both eras: negotiation, sessions, batches and malformed messages.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, describe, test } from 'node:test';

import Ajv from 'ajv';
import Ajv2020 from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';

import { dataPath, ERAS, jsonOf, needsData, openSession, request, rpcRequest, startCluster } from '../lib/index.js';

const LEGACY_VERSIONS = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'];
const META = 'io.modelcontextprotocol/';

let cluster, key, other;

before(async () => {
  cluster = await startCluster({ 'mcpsql.max_result_size': '8MB' });
  await cluster.sql('CREATE ROLE reader; CREATE TABLE item (id int PRIMARY KEY); GRANT SELECT ON item TO reader');
  key = await cluster.createKey('reader', 'reader');
  other = await cluster.createKey('other', 'reader');
});
after(() => cluster.destroy());

const post = (body, headers) =>
  request(cluster.url, { headers: { 'content-type': 'application/json', authorization: `Bearer ${key}`, ...headers }, body });
const message = (id, method, params) => ({ jsonrpc: '2.0', id, method, params });
const select = (id, sql) => message(id, 'tools/call', { name: 'execute_query_sql', arguments: { sql } });
const outcome = ({ status, json }) => [status, json?.error?.code];

for (const era of ERAS) {
  describe(`the ${era} era`, () => {
    test('the official client uses every capability', async () => {
      const client = await cluster.client(key, { era });
      assert.equal(client.getServerVersion().name, 'mcpsql');
      assert.match(client.getInstructions(), /PostgreSQL/);
      assert.ok((await client.listTools()).tools.some(({ name }) => name === 'execute_query_sql'));
      assert.deepEqual(jsonOf(await client.callTool(select(0, 'SELECT 1 AS n').params)), [{ n: 1 }]);

      const [{ uriTemplate }] = (await client.listResourceTemplates()).resourceTemplates;
      assert.equal(uriTemplate, 'postgres://table/{schema}/{table}');
      const [{ uri }] = (await client.listResources()).resources;
      assert.equal(uri, 'postgres://table/public/item');
      assert.match((await client.readResource({ uri })).contents[0].text, /"id"/);
      const { completion } = await client.complete({
        ref: { type: 'ref/resource', uri: uriTemplate }, argument: { name: 'table', value: 'it' },
      });
      assert.deepEqual(completion.values, ['item']);
    });

    test('errors have the codes of the era', async () => {
      const modern = era === 'modern';
      const ask = async (method, params) => outcome(await cluster.rpc(key, method, params, { era }));
      assert.deepEqual(await ask('no/such'), [modern ? 404 : 200, -32601]);
      assert.deepEqual(await ask(modern ? 'ping' : 'server/discover'), [modern ? 404 : 200, -32601]);
      assert.deepEqual(await ask('tools/call', { name: 'no_such' }), [200, -32602]);
      assert.deepEqual(await ask('tools/call', { name: 7 }), [200, -32602]);
      assert.deepEqual(await ask('tools/call', { name: 'get_schemas', arguments: [] }), [200, -32602]);
      assert.deepEqual(await ask('tools/list', { cursor: 'x' }), [200, -32602]);
      const { json } = await cluster.rpc(key, 'resources/read', { uri: 'postgres://table/a/b' }, { era });
      assert.deepEqual([json.error.code, json.error.data], [modern ? -32602 : -32002, { uri: 'postgres://table/a/b' }]);
    });

    test('a large result arrives whole', async () => {
      const [{ text }] = await cluster.query(key, `SELECT repeat('é"', 500000) AS text`, { era });
      assert.equal(text, 'é"'.repeat(500000));
    });

    test('no method is served to a stranger', async () => {
      const methods = ['tools/list', 'resources/templates/list', 'no/such', 'notifications/initialized',
        ...(era === 'modern' ? ['server/discover', 'subscriptions/listen'] : ['initialize', 'ping'])];
      for (const method of methods) {
        const reply = await cluster.rpc(key.replace(/_./, '_x'), method, { notifications: {} }, { era });
        assert.equal(reply.status, 401, method);
        assert.equal(reply.headers['www-authenticate'], 'Bearer realm="mcpsql"');
      }
    });
  });
}

test('replies conform to the schemas of the specification', needsData('mcp-schema'), async () => {
  for (const version of ['2025-03-26', '2025-06-18', '2025-11-25', '2026-07-28']) {
    const file = fs.readdirSync(dataPath('mcp-schema'), { recursive: true }).find((name) => name.includes(version) && name.endsWith('.json'));
    const schema = JSON.parse(fs.readFileSync(dataPath('mcp-schema', file), 'utf8'));
    const ajv = addFormats(new (schema.$defs ? Ajv2020 : Ajv)({ strict: false })).addSchema(schema, 'mcp');
    const era = LEGACY_VERSIONS.includes(version) ? 'legacy' : 'modern';
    for (const [method, params, type] of [
      era === 'modern' ? ['server/discover', {}, 'DiscoverResult'] : ['initialize', { protocolVersion: version }, 'InitializeResult'],
      ['tools/list', {}, 'ListToolsResult'],
      ['tools/call', select(0, 'SELECT 1').params, 'CallToolResult'],
      ['tools/call', select(0, 'SELECT 1/0').params, 'CallToolResult'],
      ['resources/list', {}, 'ListResourcesResult'],
      ['resources/templates/list', {}, 'ListResourceTemplatesResult'],
      ['resources/read', { uri: 'postgres://table/public/item' }, 'ReadResourceResult'],
    ]) {
      const { json } = await cluster.rpc(key, method, params, { era, version });
      assert.ok(ajv.validate(`mcp#/${schema.$defs ? '$defs' : 'definitions'}/${type}`, json.result), `${version} ${method}: ${ajv.errorsText()}`);
    }
  }
});

test('initialize agrees on a legacy version, or offers the newest', async () => {
  const agreed = async (protocolVersion) => (await post(message(1, 'initialize', { protocolVersion }))).json.result.protocolVersion;
  for (const version of LEGACY_VERSIONS) assert.equal(await agreed(version), version);
  for (const version of ['1999-01-01', '2026-07-28']) assert.equal(await agreed(version), '2025-11-25');
  assert.deepEqual(outcome(await post(message(1, 'ping'), { 'mcp-protocol-version': '1999-01-01' })), [400, -32022]);
});

test('a modern request must state its version and method twice, alike', async () => {
  const send = async (change) => {
    const parts = rpcRequest(key, 'tools/call', select(0, 'SELECT 1').params, { era: 'modern' });
    change(parts.headers, parts.body.params._meta);
    return outcome(await request(cluster.url, parts));
  };
  assert.deepEqual(await send((headers) => delete headers['mcp-method']), [400, -32020]);
  assert.deepEqual(await send((headers) => delete headers['mcp-protocol-version']), [400, -32020]);
  assert.deepEqual(await send((headers) => (headers['mcp-name'] = 'get_schemas')), [400, -32020]);
  assert.deepEqual(await send((headers) => (headers['mcp-name'] = `=?base64?${btoa('execute_query_sql')}?=`)), [200, undefined]);
  assert.deepEqual(await send((headers) => (headers['mcp-session-id'] = 'ignored')), [200, undefined]);
  assert.deepEqual(await send((_, meta) => delete meta[`${META}clientCapabilities`]), [400, -32602]);
  assert.deepEqual(
    await send((headers, meta) => (headers['mcp-protocol-version'] = meta[`${META}protocolVersion`] = '2099-01-01')), [400, -32022]);
});

test('ids are echoed as they were written', async () => {
  for (const id of ['0', '-1', '123456789012345678901234567890', '""', '"a\\u00e9\\"b"']) {
    assert.equal((await post(`{"id":${id},"method":"ping","jsonrpc":"2.0"}`)).text, `{"jsonrpc":"2.0","id":${id},"result":{}}`);
  }
});

test('a malformed body gets its error, and the next call works', async () => {
  const nested = (depth) => `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":${'['.repeat(depth - 2)}${']'.repeat(depth - 2)}}}`;
  for (const [body, code, pattern] of [
    ['', -32700, /empty/],
    ['{"jsonrpc":"2.0",', -32700, /ends too early/],
    ['{"a":1}x', -32700, /at byte 8/],
    [Buffer.from('{"a":"\xff"}', 'latin1'), -32700, /UTF-8/],
    ['{"a":"\0"}', -32700, /UTF-8/],
    [nested(129), -32700, /nested/],
    ['['.repeat(1_000_000), -32700, /nested/],
    ['7', -32600, /object/],
    ['[]', -32600, /empty/],
    [{ id: 1, method: 'ping' }, -32600, /jsonrpc/],
    [message(null, 'ping'), -32600, /"id"/],
    [message(1.5, 'ping'), -32600, /"id"/],
    [message(1, 5), -32600, /"method"/],
    [message(1, 'ping', []), -32600, /"params"/],
    [select(undefined, 'SELECT 1'), -32600, /needs an "id"/],
  ]) {
    const reply = await post(body);
    assert.deepEqual(outcome(reply), [400, code], reply.text);
    assert.match(reply.json.error.message, pattern);
  }
  for (const body of [nested(128), `\uFEFF${JSON.stringify(message(1, 'ping'), null, '\t').replaceAll('\n', '\r\n')}\r\n`]) {
    assert.deepEqual((await post(body)).json.result, {});
  }
});

test('arguments that no database can hold are a tool error', async () => {
  for (const sql of ['SELECT 1 \\u0000', 'SELECT \'\\ud800\'']) {
    const { json } = await post(JSON.stringify(select(1, '@')).replace('@', sql));
    assert.equal(json.result.isError, true);
  }
});

test('a notification gets an empty 202', async () => {
  for (const body of [message(undefined, 'notifications/initialized'), { jsonrpc: '2.0', id: 'unasked', result: {} }]) {
    const { status, text } = await post(body);
    assert.deepEqual([status, text], [202, '']);
  }
});

test('a batch is answered in order, in the one version that has batches', async () => {
  const notification = message(undefined, 'notifications/initialized');
  const { json } = await post([select('a', 'SELECT 1 AS n'), notification, message('b', 'no/such'), 7, message('c', 'ping')]);
  assert.deepEqual(json.map(({ id, error }) => [id, error?.code]), [['a', undefined], ['b', -32601], [undefined, -32600], ['c', undefined]]);
  assert.deepEqual(jsonOf(json[0].result), [{ n: 1 }]);
  assert.equal((await post([notification, notification])).status, 202);

  const pings = (count) => Array.from({ length: count }, (_, id) => message(id, 'ping'));
  assert.equal((await post(pings(64))).json.length, 64);
  assert.deepEqual(outcome(await post(pings(65))), [400, -32600]);
  assert.deepEqual(outcome(await post([message(1, 'initialize', { protocolVersion: '2025-03-26' })])), [400, -32600]);
  assert.deepEqual(outcome(await post(pings(1), { 'mcp-protocol-version': '2025-06-18' })), [400, -32600]);
  assert.equal((await post([7, ...pings(2)], { authorization: 'Bearer wrong' })).status, 401);
});

test('each call of a batch counts against the rate', async () => {
  const headers = { authorization: `Bearer ${await cluster.createKey('slow', 'reader', { rate_limit: 2 })}` };
  const { json } = await post([1, 2, 3].map((id) => select(id, 'SELECT 1')), headers);
  assert.deepEqual(json.map(({ error }) => Boolean(error)), [false, false, true]);
  const refused = await post(select(4, 'SELECT 1'), headers);
  assert.equal(refused.status, 429);
  assert.ok(Number(refused.headers['retry-after']) >= 1);
});

test('a key may come in either header, and the path overrides its database', async () => {
  const status = async (path, headers) => (await request(cluster.url + path, rpcRequest(null, 'ping', {}, { headers }))).status;
  await cluster.createDatabase('a/b é');
  await cluster.createKey('guest', 'reader', { anonymous: true }, { database: 'a/b é' });
  const path = `/${encodeURIComponent('a/b é')}`;
  assert.equal(await status('', { 'x-mcp-server-key': key }), 200);
  assert.equal(await status('/', { authorization: `bearer   ${key} ` }), 200);
  assert.equal(await status('/postgres?x=1', { authorization: `Bearer ${key}` }), 200);
  assert.equal(await status(path, {}), 200);
  for (const authorization of [`Bearer ${key}`, 'Bearer', `Basic ${btoa('a:b')}`]) assert.equal(await status(path, { authorization }), 401);
  assert.equal(await status('', {}), 401);

  const refusal = async (database) => (await request(`${cluster.url}/${database}`, rpcRequest(null, 'ping', {}, { id: 1 }))).text;
  assert.equal(await refusal('no_such'), await refusal('postgres'), 'a stranger cannot tell which databases exist');
});

test('only Gemini CLI gets structuredContent, which it would otherwise make of the text', async () => {
  const resultFor = async (name, sql) => {
    const { headers } = await post(message(1, 'initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name, version: '1' } }));
    return (await post(select(2, sql), { 'mcp-session-id': headers['mcp-session-id'] })).json.result;
  };
  for (const size of [1, 100_000]) {
    const sql = `SELECT repeat('x', ${size}) AS x`;
    const content = [{ type: 'text', text: `[{"x":"${'x'.repeat(size)}"}]` }];
    assert.deepEqual(await resultFor('gemini-cli-mcp-client', sql), { structuredContent: {}, content });
    assert.deepEqual(await resultFor('claude-code', sql), { content });
  }
});

test('a session belongs to its key, ends on DELETE, and survives a restart', async () => {
  const status = async (credential, session) => (await cluster.rpc(credential, 'ping', {}, { session })).status;
  const [session, ended] = [await openSession(cluster.url, key), await openSession(cluster.url, key)];
  assert.equal(await status(key, session), 200);
  assert.equal(await status(other, session), 404);
  assert.equal(await status(undefined, session), 401);
  for (const forged of ['x', `${session.slice(0, 33)}1${session.slice(34)}`]) assert.equal(await status(key, forged), 404);

  const end = async (credential, id) =>
    (await request(cluster.url, { method: 'DELETE', headers: { authorization: `Bearer ${credential}`, 'mcp-session-id': id } })).status;
  assert.equal(await end(other, session), 404);
  assert.equal(await end(key, undefined), 400);
  assert.equal(await end(key, ended), 200);
  assert.equal(await status(key, ended), 404);

  await cluster.restart();
  assert.equal(await status(key, session), 200);
  const batch = await post([message(1, 'ping')], { 'mcp-session-id': session });
  assert.equal(batch.status, 400, 'without the header, the session\'s version holds');
});
