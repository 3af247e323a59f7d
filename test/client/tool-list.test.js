// tools/list is small, stable, and within what the clients' models accept.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { startCluster } from '../lib/index.js';

const DISCOVERY = ['get_schemas', 'get_tables', 'get_columns', 'search_schema', 'explain_sql'];

const cluster = await startCluster();
after(() => cluster.destroy());

await cluster.sql('CREATE ROLE agent; CREATE TABLE t (id int); GRANT ALL ON t TO agent');
const reading = await cluster.createKey('reading', 'agent');
const everything = await cluster.createKey('everything', 'agent', { tools: ['*'] });

const list = (key) => cluster.rpc(key, 'tools/list', {}, { id: 1 });
const namesOf = ({ json }) => json.result.tools.map(({ name }) => name);

test('it takes at most 6 kB for a default key, and 10 kB with every tool', async (t) => {
  for (const [key, limit] of [[reading, 6000], [everything, 10_000]]) {
    const reply = await list(key);
    t.diagnostic(`${namesOf(reply).length} tools in ${Buffer.byteLength(reply.text)} bytes`);
    assert.ok(Buffer.byteLength(reply.text) <= limit);
  }
});

test('its order depends on neither the key nor the process', async () => {
  const all = await list(everything);
  const some = namesOf(await list(reading));
  assert.deepEqual(some.slice(0, DISCOVERY.length), DISCOVERY);
  assert.deepEqual(namesOf(all).filter((name) => some.includes(name)), some);
  await cluster.restart();
  assert.equal((await list(everything)).text, all.text);
});

test('annotations say which tools only read, and which may destroy', async () => {
  const { tools } = (await list(everything)).json.result;
  const having = (test) => tools.filter(({ annotations }) => test(annotations)).map(({ name }) => name).sort();
  assert.deepEqual(having(({ readOnlyHint }) => !readOnlyHint),
    ['create_record', 'delete_record', 'execute_dml_sql', 'execute_entity', 'update_record']);
  assert.deepEqual(having(({ readOnlyHint, destructiveHint }) => !readOnlyHint && destructiveHint === false), ['create_record']);
  for (const { name, annotations } of (await list(reading)).json.result.tools) assert.equal(annotations.readOnlyHint, true, name);
});

test('schemas are singly typed, with no references, unions or formats', async () => {
  const KEYWORDS = ['type', 'description', 'properties', 'required', 'items', 'enum', 'minimum', 'maximum', 'default'];
  const check = (schema, path) => {
    assert.deepEqual(Object.keys(schema).filter((keyword) => !KEYWORDS.includes(keyword)), [], path);
    assert.equal(typeof schema.type, 'string', path);
    if (schema.type === 'array') check(schema.items ?? {}, `${path}[]`);
    for (const name of schema.required ?? []) assert.ok(name in schema.properties, `${path}.${name}`);
    for (const [name, property] of Object.entries(schema.properties ?? {})) check(property, `${path}.${name}`);
  };
  for (const { name, inputSchema } of (await list(everything)).json.result.tools) {
    assert.match(name, /^[a-z0-9_]{1,40}$/);
    assert.equal(inputSchema.type, 'object');
    check(inputSchema, name);
  }
});
