// Masks: what needs two databases, parallel workers, other sessions or a dump.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';

import { jsonOf, SEED, seededRandom, startCluster, textOf, waitUntil } from '../lib/index.js';

const ROUNDS = Number(process.env.ROUNDS ?? 1500);

let cluster;
before(async () => {
  cluster = await startCluster({ 'mcpsql.rate_limit': 1000000, autovacuum: 'off', jit: 'off' });
  await cluster.sql('CREATE ROLE agent');
});
after(() => cluster.destroy());

async function createDatabase(database, script) {
  await cluster.createDatabase(database);
  await cluster.psql(`ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO agent; ${script}`, { database });
}

describe(`two databases that differ only in masked values (seed ${SEED})`, () => {
  // Each table fits in one page: a table's size is not masked.
  const schema = (email, wage) => `
    CREATE TABLE person (id int PRIMARY KEY, team int, note text CHECK (length(note) < 9), email text UNIQUE,
      wage int, bonus int CHECK (bonus <= wage), yearly int GENERATED ALWAYS AS (wage * 12) STORED);
    INSERT INTO person SELECT n, n % 3, 'n' || n % 4, ${email}, ${wage}, 0 FROM generate_series(1, 24) n;
    CREATE INDEX ON person (team, wage, id);
    CREATE INDEX ON person (lower(email), note);
    CREATE STATISTICS together ON team, wage, email FROM person;
    CREATE TABLE event (id int PRIMARY KEY, team int, note text, email text, wage int) PARTITION BY RANGE (id);
    CREATE TABLE event_1 (wage int, email text, note text, team int, id int NOT NULL);
    ALTER TABLE event ATTACH PARTITION event_1 FOR VALUES FROM (1) TO (12);
    CREATE TABLE event_2 PARTITION OF event DEFAULT;
    CREATE INDEX ON event (email, id);
    INSERT INTO event SELECT id, team, note, email, wage FROM person;
    CREATE VIEW plain AS TABLE person;
    CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM person WHERE wage < 500 OR id < 9;
    CREATE VIEW ranked AS SELECT id, rank() OVER (ORDER BY wage)::int AS team, note, email, wage FROM event;
    CREATE FUNCTION people() RETURNS SETOF person LANGUAGE sql STABLE AS 'TABLE person';
    CREATE FUNCTION events() RETURNS SETOF event LANGUAGE plpgsql SECURITY DEFINER AS
      'BEGIN RETURN QUERY TABLE event; END';
    CREATE FUNCTION email_of(int) RETURNS text LANGUAGE sql IMMUTABLE RETURN (SELECT email FROM plain WHERE id = $1);
    CREATE FUNCTION plan_of(sql text) RETURNS SETOF text LANGUAGE plpgsql AS
      $$BEGIN RETURN QUERY EXECUTE 'EXPLAIN (VERBOSE) ' || sql; END$$;
    SELECT mcpsql.set_entity('plain', key_fields => '{email}');
    SELECT mcpsql.mask_column(t || '.email', '''x@y'''), mcpsql.mask_column(t || '.wage')
    FROM unnest('{person,event}'::text[]) t;
    VACUUM ANALYZE`;
  const DATABASES = {
    one: schema("'a' || n || '@example.com'", 'n * 100'),
    two: schema("CASE WHEN n % 5 > 0 THEN (100 - n)::text END", 'nullif(-n % 2 + 1, 0) * 7'),
  };
  const KEYS = {
    plain: {},
    indexed: { settings: { enable_seqscan: 'off', enable_hashjoin: 'off', enable_hashagg: 'off' } },
    writer: { tools: ['*'], approval: 'none' },
    reviewed: { tools: ['*'], approval: 'review' },
    unmasked: { unmasked: true },
  };
  const keys = {};
  const random = seededRandom();
  const { pick, int, bool } = random;
  const oneOf = (...makers) => pick(makers)();

  before(async () => {
    for (const [database, script] of Object.entries(DATABASES)) {
      await createDatabase(database, script);
      keys[database] = {};
      for (const [name, options] of Object.entries(KEYS)) {
        keys[database][name] = await cluster.createKey(name, 'agent', options, { database });
      }
    }
  });

  const TABLES = ['person', 'event', 'event_1', 'plain', 'guarded', 'ranked'];
  let aliases = 0;

  // Every source has the columns id, team, note, email and wage.
  const source = (depth) => depth <= 0 || bool(0.6) ? pick([...TABLES, 'person', 'people()', 'events()']) : oneOf(
    () => `(SELECT s.id, s.team, ${text(['s'], depth - 1)} AS note, s.email, ${number(['s'], depth - 1)} AS wage
      FROM ${source(depth - 1)} s ${pick(['', 'OFFSET 0', 'ORDER BY s.email LIMIT 9'])})`,
    () => `(SELECT id, team, note, email, wage FROM ${source(depth - 1)} l ${pick(['UNION', 'UNION ALL', 'EXCEPT'])}
      SELECT id, team, note, email, wage FROM ${source(depth - 1)} r WHERE ${condition(['r'], depth - 1)})`,
    () => `(WITH w AS ${pick(['', 'MATERIALIZED'])} (SELECT * FROM ${source(depth - 1)} s) TABLE w)`,
  );
  const subquery = (scope, depth, value) => {
    const name = `q${++aliases}`;
    return `SELECT ${value([name], depth - 1)} FROM ${source(depth - 1)} ${name} WHERE ${condition([name, ...scope], depth - 1)}`;
  };
  const text = (scope, depth) => depth <= 0 || bool() ? `${pick(scope)}.${pick(['email', 'email', 'note'])}` : oneOf(
    () => `lower(${text(scope, depth - 1)})`,
    () => `${pick(scope)}::text`,
    () => `to_jsonb(${pick(scope)}.*) ->> 'email'`,
    () => `(${pick(scope)}).email`,
    () => `email_of(${pick([`${pick(scope)}.id`, 3])})`,
    () => `(${subquery(scope, depth, text)} LIMIT 1)`,
    () => `CASE WHEN ${condition(scope, depth - 1)} THEN 'yes' END`,
  );
  const number = (scope, depth) => depth <= 0 || bool() ? `${pick(scope)}.${pick(['wage', 'wage', 'id', 'team'])}` : oneOf(
    () => `length(${text(scope, depth - 1)})`,
    () => `pg_column_size(${pick(scope)}${pick(['', '.email'])})`,
    () => `100 / (${number(scope, depth - 1)} - 7)`,
    () => `(${text(scope, depth - 1)})::int`,
    () => `coalesce(${number(scope, depth - 1)}, -1)`,
  );
  const comparison = (scope, depth) => oneOf(
    () => `(${text(scope, depth)}) ${pick(['=', '>', 'LIKE'])} ${pick(["'a1@example.com'", "'9%'", "'x@y'", "'a'"])}`,
    () => `${number(scope, depth)} ${pick(['=', '<', '>='])} ${pick([1, 7, 500, number(scope, 0)])}`,
    () => `(${pick([text, number])(scope, depth)}) IS ${pick(['', 'NOT '])}NULL`,
    () => `${pick(scope)}.team = ${int(0, 2)}`,
  );
  const condition = (scope, depth) => depth <= 0 || bool(0.6) ? comparison(scope, depth) : oneOf(
    () => `(${condition(scope, depth - 1)} ${pick(['AND', 'OR'])} ${condition(scope, depth - 1)})`,
    () => `${pick(['', 'NOT '])}EXISTS (${subquery(scope, depth, number)})`,
    () => `(${text(scope, 0)}) IN (${subquery(scope, depth, text)})`,
  );

  function query() {
    const join = `${pick(['', 'LEFT', 'RIGHT', 'FULL'])} JOIN ${source(1)} b`;
    const [from, scope] = oneOf(
      () => [`${source(2)} a`, ['a']],
      () => [`${source(1)} a ${join} USING (${pick(['email', 'wage', 'id', 'id, email'])})`, ['a', 'b']],
      () => [`${source(1)} a ${join} ON a.id = b.id + 3 AND ${condition(['a', 'b'], 0)}`, ['a', 'b']],
      () => [`${source(1)} a LEFT JOIN LATERAL (SELECT a.* WHERE ${condition(['a'], 1)}) b ON true`, ['a', 'b']],
    );
    const rest = `FROM ${from} ${bool() ? `WHERE ${condition(scope, 2)}` : ''}`;
    const value = () => pick([text, number])(scope, 2);
    return oneOf(
      () => `SELECT ${pick(['*', 'a', 'a.id'])} ${rest} LIMIT 30`,
      () => `SELECT ${pick(['', 'DISTINCT'])} ${value()}, ${value()} ${rest} ORDER BY 1 LIMIT 30`,
      () => `SELECT ${value()}, count(*), max(${value()}) ${rest} GROUP BY ${pick(['1', 'ROLLUP (1)'])}`,
      () => `SELECT a.id, rank() OVER (PARTITION BY ${value()} ORDER BY ${value()}) ${rest} LIMIT 30`,
      () => `SELECT min(a.email), array_agg(a.id ORDER BY ${value()}) FILTER (WHERE ${condition(scope, 0)}) ${rest}`,
    );
  }

  const field = () => pick(['email', 'wage', 'team']);
  const filter = () => pick(["email eq 'a1@example.com'", "startswith(email, '9')", 'wage gt 5', 'wage eq null', 'team ne 1']);
  const read = () => oneOf(
    () => ['execute_query_sql', { sql: query() }],
    () => ['execute_query_sql', { sql: query() }],
    () => ['execute_query_sql', { sql: `SELECT plan_of($$${query()}$$)` }],
    () => ['explain_sql', { sql: query(), analyze: bool() }],
    () => ['read_records', { entity: pick(TABLES), filter: filter(), orderby: [`${field()} ${pick(['asc', 'desc'])}`], first: 7 }],
    () => ['aggregate_records', { entity: pick(TABLES), function: pick(['count', 'min', 'max']), field: field(), groupby: [field()], first: 2 }],
  );

  function write() {
    const table = pick(['person', 'event', 'plain', 'guarded']);
    const id = int(1, 40);
    const where = `WHERE ${bool(0.8) ? `a.id = ${id}` : condition(['a'], 1)} RETURNING ${pick(['*', 'a', text(['a'], 1)])}`;
    const assignment = pick(["note = 'set'", "note = 'much too long'", 'team = team + 1', 'id = id + 11', 'bonus = 50', 'wage = 1', `note = ${text(['a'], 1)}`]);
    const data = pick([{}, { email: 'a1@example.com' }, { note: 'much too long' }, { wage: 5 }, { note: 'set' }]);
    return oneOf(
      () => ['execute_dml_sql', { sql: `UPDATE ${table} a SET ${assignment} ${where}` }],
      () => ['execute_dml_sql', { sql: `UPDATE ${table} a SET ${assignment} ${where}` }],
      () => ['execute_dml_sql', { sql: `DELETE FROM ${table} a ${where.replace('WHERE', 'WHERE a.id > 20 AND')}` }],
      () => ['create_record', { entity: table, data: { id, ...data } }],
      () => ['update_record', { entity: table, keys: { id }, fields: data }],
    );
  }

  /** All pages of a call's result. A cursor counts without its signature, which is the key's own. */
  async function outcome(database, key, tool, args) {
    const result = await cluster.call(keys[database][key], tool, args);
    const after = textOf(result).match(/"after":"([^"]+)"/)?.[1];
    const shown = JSON.stringify(result).replaceAll(/Query Identifier: -?\d+|(Execution Time: |actual time=)[\d.]+|(expires|until)[^\\]*/g, '');
    if (!after) return shown;
    return shown.replace(after, after.slice(16)) + (await outcome(database, key, tool, { ...args, after }));
  }
  const outcomes = (...call) => Promise.all(Object.keys(DATABASES).map((database) => outcome(database, ...call)));

  async function compare(t, rounds, keyNames, make) {
    let failed = 0;
    for (let round = 0; round < rounds; round++) {
      const call = [pick(keyNames), ...make()];
      const [one, two] = await outcomes(...call);
      assert.equal(one, two, `${JSON.stringify(call)}\n${one}\n${two}`);
      assert.doesNotMatch(one, /XX000/, JSON.stringify(call));
      failed += one.includes('"isError":true');
    }
    t.diagnostic(`${rounds} calls, ${failed} of them errors`);
    assert.ok(failed < 0.9 * rounds);
  }

  test('an unmasked key tells them apart by most reads', async () => {
    let different = 0;
    for (let round = 0; round < 100; round++) different += new Set(await outcomes('unmasked', ...read())).size - 1;
    assert.ok(different > 50, `${different} of 100`);
  });

  test('reads, plans and cursors are the same', (t) => compare(t, ROUNDS, ['plain', 'indexed'], read));

  test('writes and their previews are the same, and keep the real values', async (t) => {
    const realValues = 'SELECT email, wage FROM person WHERE email IS NOT NULL AND id <= 20 ORDER BY 1';
    const before = await cluster.sql(realValues, [], { database: 'one' });
    await compare(t, ROUNDS / 5, ['writer', 'writer', 'writer', 'writer', 'reviewed'], write);

    const left = 'SELECT preview FROM mcpsql.pending_writes UNION ALL SELECT concat_ws(note, id, team) FROM person ORDER BY 1';
    const [one, two] = await Promise.all(Object.keys(DATABASES).map((database) => cluster.sql(left, [], { database })));
    assert.deepEqual(one, two);
    const kept = await cluster.sql(realValues, [], { database: 'one' });
    assert.deepEqual(kept, before.filter(({ email }) => kept.some((row) => row.email === email)));
    assert.ok(kept.length > 0);
  });
});

describe('one database', () => {
  const database = 'shop';
  const options = { database };
  let key;

  before(async () => {
    await createDatabase(database, `
      CREATE TABLE customer (id int PRIMARY KEY, gone int, email text, phone text) WITH (parallel_workers = 2);
      ALTER TABLE customer DROP gone;
      INSERT INTO customer SELECT n, 'real' || n, 'real' FROM generate_series(1, 5000) n;
      ANALYZE customer;
      CREATE VIEW by_phone AS TABLE customer;
      SELECT mcpsql.set_entity('by_phone', key_fields => '{phone}');
      CREATE FUNCTION phone_of(wanted int) RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS
        'BEGIN RETURN (SELECT phone FROM customer WHERE id = wanted); END';
      CREATE FUNCTION worker() RETURNS int LANGUAGE internal STABLE PARALLEL SAFE AS 'pg_backend_pid';
      SELECT mcpsql.mask_column('customer.email', 'mcpsql.mask_hash(email)'), mcpsql.mask_column('customer.phone', $$'-'$$)`);
    key = await cluster.createKey('agent', 'agent', {}, options);
  });

  test('parallel workers mask what they scan and what their functions read', async () => {
    const settings = { parallel_setup_cost: 0, parallel_tuple_cost: 0, parallel_leader_participation: 'off' };
    const parallel = await cluster.createKey('parallel', 'agent', { settings }, options);
    const [{ email }] = await cluster.query(key, 'SELECT email FROM customer WHERE id = 7');
    const rows = await cluster.query(parallel, `
      SELECT count(*), bool_or(email = '${email}') AS hashed, bool_and(pid <> (SELECT pg_backend_pid())) AS in_worker,
        count(*) FILTER (WHERE phone <> '-' OR email LIKE 'real%') AS real
      FROM (SELECT email, phone_of(id) AS phone, worker() + 0 * id AS pid FROM customer OFFSET 0) c`);
    assert.deepEqual(rows, [{ count: 5000, hashed: true, in_worker: true, real: 0 }]);
  });

  test('a masked key field does not make paging skip rows', async () => {
    const ids = [];
    for (let page = { after: undefined }; ids.length === 0 || page.after; ids.push(...page.value.map(({ id }) => id))) {
      page = jsonOf(await cluster.call(key, 'read_records', { entity: 'by_phone', filter: 'id le 5', first: 2, after: page.after }));
    }
    assert.deepEqual(ids.sort(), [1, 2, 3, 4, 5]);
  });

  test('a query that waits while its table is rebuilt finds the mask', async () => {
    await cluster.psql("CREATE TABLE lead AS SELECT 'real' AS phone; SELECT mcpsql.mask_column('lead.phone')", options);
    const session = await cluster.session(options);
    await session.query("BEGIN; DROP TABLE lead; CREATE TABLE lead AS SELECT 1 AS id, 'real' AS phone");
    const rows = cluster.query(key, 'TABLE lead');
    await waitUntil(() => cluster.value('SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)'), { what: 'the query to wait' });
    await session.query('COMMIT');
    assert.deepEqual(await rows, [{ id: 1, phone: null }]);
  });

  test('masks and their hashes survive dump and restore', async () => {
    const sql = 'SELECT * FROM customer WHERE id = 7';
    await cluster.sql('CREATE DATABASE restored');
    await cluster.psql(await cluster.run('pg_dump', [database]), { database: 'restored' });
    const restored = await cluster.createKey('restored', 'agent', {}, { database: 'restored' });
    assert.deepEqual(await cluster.query(restored, sql), await cluster.query(key, sql));
    assert.doesNotMatch(JSON.stringify(await cluster.query(restored, sql)), /real/);
  });

  test('a restore that loses masks stops the keys', async () => {
    await cluster.sql('CREATE DATABASE partial');
    const input = await cluster.run('pg_dump', ['--exclude-table=lead', database]);
    await cluster.run('psql', ['-Xq', '-d', 'partial'], { input });
    const partial = await cluster.createKey('partial', 'agent', {}, { database: 'partial' });
    assert.equal((await cluster.rpc(partial, 'tools/list')).status, 401);
  });
});
