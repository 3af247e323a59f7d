// Seeded properties of the record tools, with SQL as the judge.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { jsonOf, quoteLiteral, request, rpcRequest, seededRandom, startCluster, textOf } from '../lib/index.js';

const cluster = await startCluster({ 'mcpsql.rate_limit': 1_000_000 });
after(() => cluster.destroy());

// The extensions' operators are not on the search path, and the role's settings print values inexactly.
await cluster.sql(`
  CREATE ROLE agent;
  ALTER ROLE agent SET DateStyle = 'SQL, DMY';
  ALTER ROLE agent SET extra_float_digits = -5;
  ALTER ROLE agent SET TimeZone = 'Asia/Kolkata';
  ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO agent;
  CREATE SCHEMA extra;
  GRANT USAGE ON SCHEMA extra TO agent;
  CREATE EXTENSION citext SCHEMA extra;
  CREATE EXTENSION hstore SCHEMA extra;
  CREATE EXTENSION seg SCHEMA extra;
  CREATE TYPE size AS ENUM ('small', 'medium', 'large');
  CREATE DOMAIN fit AS size;
  CREATE TYPE pair AS (a int, b text);
`);
const key = await cluster.createKey('agent', 'agent', { tools: ['records'], approval: 'none' });
const narrow = await cluster.createKey('narrow', 'agent', { max_result_size: 2500 });

const literal = (value) => (value === null ? 'NULL' : quoteLiteral(String(value)));

/** Creates a table with an id and these columns, each `[type, ...values]`, a fifth of them null. */
async function fill(random, table, columns, count, constraint = 'PRIMARY KEY') {
  const entries = Object.entries(columns);
  const value = ([, [type, ...values]]) =>
    literal(!type.endsWith('NOT NULL') && random.bool(0.2) ? null : random.pick(values));
  await cluster.sql(`
    CREATE TABLE ${table} (id int ${constraint}, ${entries.map(([name, [type]]) => `${name} ${type}`)});
    INSERT INTO ${table} VALUES ${random.shuffle(random.array(count, (id) => `(${id}, ${entries.map(value)})`))}`);
}

async function readAll(caller, tool, args) {
  const rows = [];
  let page = {};
  do {
    page = jsonOf(await cluster.call(caller, tool, { ...args, after: page.after }));
    assert.ok(page.value.length > 0 || rows.length === 0, 'a cursor led to an empty page');
    assert.ok(rows.push(...page.value) < 1000, 'the pages do not end');
  } while (page.after);
  return rows;
}

const idsOf = (rows) => rows.map(({ id }) => id);

test('a random filter selects what the same condition does in SQL', async () => {
  const random = seededRandom();
  const words = ['', 'a', 'Ab', "it's", '50%', 'a_b', 'back\\', '!', 'é漢', ' or 1 eq 1', '"'];
  const columns = {
    n: ['int', -2, 0, 1, 2, 3],
    big: ['bigint', 1, '9007199254740993', '9007199254740992'],
    price: ['numeric', '1.50', 2, '-0.000000000000000000000000000001'],
    name: ['text', ...words],
    code: ['varchar(12)', ...words],
    day: ['date', '2024-02-29', '2024-03-01', '1999-12-31'],
    at: ['timestamptz', '2024-02-29T23:30:00.123456Z', '2024-03-01T05:00:00.123457+05:30'],
    tag: ['uuid', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '00000000-0000-4000-8000-000000000000'],
    size: ['size', 'small', 'medium', 'large'],
    flag: ['boolean', true, false],
  };
  await fill(random, 'filtered', columns, 150);

  // Each of these gives [OData, SQL].
  const numbers = ['n', 'big', 'price'];
  const texts = ['name', 'code'];
  const signs = Object.entries({ eq: '=', ne: '<>', gt: '>', ge: '>=', lt: '<', le: '<=' });
  const quoted = (text) => [`'${String(text).replaceAll("'", "''")}'`, literal(text)];
  const constant = (column) => {
    const value = random.pick(columns[column].slice(1));
    if (numbers.includes(column)) return Array(2).fill(random.pick([value, value, '1.5', '1e30', '-3000000000']));
    return texts.includes(column) || column === 'size' || random.bool() ? quoted(value) : [value, literal(value)];
  };
  const text = () => {
    const [odata, sql] = random.bool() ? Array(2).fill(random.pick(texts)) : quoted(random.pick(words));
    const fold = random.pick(['', '', 'lower', 'upper']);
    return fold ? [`to${fold}(${odata})`, `${fold}(${sql})`] : [odata, `${sql}::text`];
  };
  const compare = (...sides) => {
    const [[word, sign], [left, right]] = [random.pick(signs), random.shuffle(sides)];
    return [`${left[0]} ${word} ${right[0]}`, `${left[1]} ${sign} ${right[1]}`];
  };
  const tests = [
    (column) => compare([column, column], constant(column)),
    (column) => compare([column, column], constant(column)),
    () => compare(...random.array(2, () => Array(2).fill(random.pick(numbers)))),
    () => compare(text(), text()),
    (column) => random.pick([[`${column} eq null`, `${column} IS NULL`], [`null ne ${column}`, `${column} IS NOT NULL`]]),
    (column) => {
      const list = random.array(random.int(1, 4), () => constant(column));
      return [0, 1].map((side) => `${column} in (${list.map((item) => item[side])})`);
    },
    () => {
      const [[odata, whole], [other, part]] = [text(), text()];
      return random.pick([
        [`contains(${odata}, ${other})`, `strpos(${whole}, ${part}) > 0`],
        [`startswith(${odata},${other})`, `left(${whole}, length(${part})) = ${part}`],
        [`endswith(${odata}, ${other})`, `right(${whole}, length(${part})) = ${part}`],
      ]);
    },
  ];
  const condition = (depth) => {
    if (depth === 0 || random.bool(0.3)) return random.pick(tests)(random.pick(Object.keys(columns)));
    const [a, b] = [condition(depth - 1), condition(depth - 1)];
    const form = random.pick([(x, y) => `${x} and ${y}`, (x, y) => `${x} or ${y}`, (x, y) => `(${x} or ${y})`, (x) => `not (${x})`]);
    return [0, 1].map((side) => form(a[side], b[side]));
  };

  const sizes = new Set();
  for (let i = 0; i < 400; i++) {
    const [filter, sql] = condition(3);
    const expected = idsOf(await cluster.sql(`SELECT id FROM filtered WHERE ${sql} ORDER BY id`));
    const rows = await readAll(key, 'read_records', { entity: 'filtered', select: 'id', filter, first: -1 });
    assert.deepEqual(idsOf(rows), expected, filter);
    sizes.add(expected.length);
  }
  assert.ok(sizes.size > 50, 'the filters are too alike');
});

test('paging in a random order returns each row once, in that order', async () => {
  const random = seededRandom();
  const columns = {
    n: ['int', 1, 2, 3],
    sure: ['int NOT NULL', 1, 2, 3],
    name: ['varchar', '', 'a', 'A', "'", 'é', 'x'.repeat(1100)],
    word: ['extra.citext NOT NULL', 'a', 'A', 'b', 'B'],
    price: ['numeric', '1.0', '1.00', 'NaN', '0.99999999999999999999999999999'],
    ratio: ['float8', 0.1 + 0.2, 0.3, '-0', 0, 'Infinity'],
    at: ['timestamptz', '2024-03-04T00:00:00.000001Z', '2024-03-04T00:00:00Z', '2024-04-03T00:00:00Z', '-infinity'],
    size: ['fit', 'small', 'medium', 'large'],
    list: ['int[]', '{}', '{1}', '{1,NULL}'],
    duo: ['pair', '(,)', '(1,)', '(1,a)'],
    doc: ['jsonb', 'null', '{"a": 1}', '[1]'],
    span: ['extra.seg', '1 .. 2', '1 .. 3'],
  };
  await fill(random, 'keyed', columns, 40);
  await fill(random, 'keyless', columns, 40, '');
  await cluster.sql(`
    CREATE TABLE paired (LIKE keyed, PRIMARY KEY (word, sure, id));
    INSERT INTO paired TABLE keyed;
    CREATE VIEW declared AS TABLE keyed;
    SELECT mcpsql.set_entity('declared', key_fields => '{n,id}')`);
  const tieBreakers = { keyed: 'id', keyless: 'id', paired: 'word, sure, id', declared: 'n, id' };

  for (let i = 0; i < 200; i++) {
    const entity = random.pick(Object.keys(tieBreakers));
    const orderby = random
      .shuffle(Object.keys(columns))
      .slice(0, random.int(0, 4))
      .map((name) => `${name} ${random.pick(['asc', 'desc'])}`);
    const args = { entity, orderby, select: random.pick(['id', 'id, name']), first: random.int(1, 12) };
    if (random.bool(0.3)) args.filter = 'sure = 1 or n > 1';
    const expected = await cluster.sql(
      `SELECT id FROM ${entity} WHERE ${args.filter ?? true} ORDER BY ${[...orderby, tieBreakers[entity]]}`,
    );
    assert.deepEqual(idsOf(await readAll(narrow, 'read_records', args)), idsOf(expected), JSON.stringify(args));
  }

  // Without a key, strings that sort as equal must still come once each.
  const words = await readAll(key, 'read_records', { entity: 'keyless', select: 'word', first: 1 });
  assert.deepEqual(words, await cluster.sql('SELECT word FROM keyless ORDER BY word, word::text COLLATE "C"'));

  for (const group of Object.keys(columns)) {
    const args = { entity: 'keyed', function: 'min', field: 'id', groupby: [group, 'sure'], first: 2 };
    const expected = await cluster.sql(`SELECT min(id) AS id FROM keyed GROUP BY ${group}, sure ORDER BY 1 DESC`);
    const rows = await readAll(key, 'aggregate_records', args);
    assert.deepEqual(rows.map((row) => row.min_id), idsOf(expected), group);
  }
});

test('whatever is read can be written back unchanged', async () => {
  const random = seededRandom();
  const some = (make) => random.array(12, make);
  const digits = (count) => random.int(1, 9) + random.string(count - 1, '0123456789');
  const number = () => `${random.pick(['', '-'])}${digits(random.int(1, 30))}.${digits(29)}0`;
  const string = () => random.string(random.int(0, 12));
  const element = () => random.pick(['NULL', '"NULL"', `"${string().replace(/["\\]/g, '\\$&')}"`]);
  const document = (depth = 2) =>
    random.pick([
      number,
      () => JSON.stringify(string()),
      () => 'true',
      () => (depth ? `[${document(depth - 1)}, null, ${document(depth - 1)}]` : '[]'),
      () => (depth ? `{${JSON.stringify(string())} : ${document(depth - 1)}}` : '{}'),
    ])();
  const columns = {
    big: ['bigint', '-9223372036854775808', ...some(() => digits(random.int(14, 18)))],
    exact: ['numeric', 'NaN', '-Infinity', ...some(number)],
    scaled: ['numeric(40,5)', ...some(number)],
    single: ['real', '-0', 'NaN', '1e-45', ...some(random.float)],
    double: ['float8', '-0', 'Infinity', '5e-324', '1e308', ...some(random.float)],
    words: ['text', 'null', '[1]', '{"a":1}', '\\x41', ...some(string)],
    padded: ['char(14)', ...some(string)],
    bytes: ['bytea', ...some(() => `\\x${random.bytes(random.int(0, 9)).toString('hex')}`)],
    list: ['text[]', '{}', ...some(() => `{${random.array(3, element)}}`)],
    grid: ['numeric[]', ...some(() => `{{${number()},NULL},{${number()},NaN}}`)],
    blobs: ['bytea[]', '{"\\\\x00ff",NULL}'],
    doc: ['jsonb', ...some(() => document())],
    raw: ['json', '{"a": 1,  "a": 1e2}', ...some(() => document())],
    docs: ['jsonb[]', '{"[1, 2]","[3]","\\"x\\""}'],
    day: ['date', '2024-03-04', '0044-03-15 BC', 'infinity', '12345-01-02'],
    wall: ['timestamp', '2024-03-04 06:15:00.123456', '0001-02-03 00:00 BC'],
    at: ['timestamptz', '2024-03-04 06:15:00.123456+09', '1800-01-02 00:00Z', '-infinity'],
    clock: ['timetz', '24:00+05:30', '01:02:03.000004-11'],
    lapse: ['interval', '1 year -2 mons 3 days -04:05:06.000007', '0'],
    period: ['tstzrange', 'empty', '[2024-03-04 00:00Z,2024-04-05 00:00Z)'],
    days: ['datemultirange', '{[2024-03-04,2024-04-05)}'],
    size: ['fit', 'small', 'large'],
    duo: ['pair', '(,)', ...some(() => `(1,${element()})`)],
    duos: ['pair[]', '{"(1,a)",NULL}'],
    store: ['extra.hstore', '', ...some(() => `k=>${element()}`)],
    bits: ['varbit', '', '0010'],
    cash: ['money', '-1234.56'],
    address: ['inet', '192.0.2.1/24', '::1'],
    place: ['point', '(0.1,-2)'],
    terms: ['tsvector', "'it''s':1A b"],
    flag: ['boolean', true, false],
  };
  await fill(random, 'original', columns, 60);
  await cluster.sql(`
    CREATE TABLE created (LIKE original INCLUDING ALL);
    CREATE TABLE updated (LIKE original INCLUDING ALL);
    INSERT INTO updated (id) SELECT id FROM original`);

  // JSON.parse would round the numbers, so rows are passed on as text.
  const rowOf = (result) => textOf(result).match(/^\{"value":\[(.*)\],"status":"success"\}$/s)?.[1] ?? assert.fail(textOf(result));
  const write = async (name, args, row) => {
    const { headers, body } = rpcRequest(key, 'tools/call', { name, arguments: args });
    const reply = await request(cluster.url, { headers, body: JSON.stringify(body).replace('"ROW"', () => row) });
    return rowOf(reply.json.result);
  };
  for (let id = 0; id < 60; id++) {
    const row = rowOf(await cluster.call(key, 'read_records', { entity: 'original', filter: `id eq ${id}` }));
    assert.equal(await write('create_record', { entity: 'created', data: 'ROW' }, row), row);
    assert.equal(await write('update_record', { entity: 'updated', keys: { id }, fields: 'ROW' }, row), row);
  }
  const contents = (table) => cluster.sql(`SELECT t::text FROM ${table} t ORDER BY id`);
  assert.deepEqual(await contents('created'), await contents('original'));
  assert.deepEqual(await contents('updated'), await contents('original'));
});
