// Seeded tests of writes: against plain SQL, and under kill -9.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { ERAS, SEED, quoteLiteral, seededRandom, startCluster, textOf, waitUntil } from '../lib/index.js';

const cluster = await startCluster({ 'mcpsql.rate_limit': 1_000_000, fsync: 'on' });
after(() => cluster.destroy());
await cluster.sql('CREATE ROLE clerk');

const YES = { action: 'accept', content: { approve: true } };

const SCHEMA = `
  CREATE TABLE parent (id int PRIMARY KEY, gone int, n int NOT NULL DEFAULT 0 CHECK (n < 40), note text,
    twice int GENERATED ALWAYS AS (n * 2) STORED, edits int DEFAULT 0);
  ALTER TABLE parent DROP gone;
  CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED,
    n int, note text, PRIMARY KEY (id, n));
  CREATE TABLE part (id int, n int, note text, PRIMARY KEY (id, n)) PARTITION BY RANGE (n);
  CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (MINVALUE) TO (10);
  CREATE TABLE part_high (note text, n int NOT NULL, id int NOT NULL);
  ALTER TABLE part ATTACH PARTITION part_high DEFAULT;
  CREATE VIEW even AS SELECT note, n, id FROM parent WHERE id % 2 = 0;
  CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN NEW.edits = OLD.edits + 1; RETURN CASE WHEN NEW.n <> 13 THEN NEW END; END';
  CREATE TRIGGER count_edit BEFORE UPDATE ON parent FOR EACH ROW EXECUTE FUNCTION count_edit();
  CREATE FUNCTION touch_parent() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN UPDATE parent SET n = n WHERE id = NEW.id; RETURN NULL; END';
  CREATE TRIGGER touch_parent AFTER INSERT ON child FOR EACH ROW EXECUTE FUNCTION touch_parent();
  INSERT INTO parent (id, n) SELECT i, i FROM generate_series(0, 19) i;
  INSERT INTO child SELECT i % 20, i / 20 FROM generate_series(0, 39) i;
  INSERT INTO part SELECT i, i FROM generate_series(0, 19) i`;

function randomStatement(random) {
  const table = () => random.pick(['parent', 'child', 'part', 'even']);
  const number = () => random.int(0, 24);
  const text = () => random.pick([() => 'NULL', () => quoteLiteral(random.string(random.int(0, 6)))])();
  const value = () => random.pick([number, number, () => `(SELECT count(*) % 20 FROM ${table()})`])();
  const condition = () =>
    random.pick([
      () => `t.id = ${number()}`,
      () => `t.id % 7 = ${random.int(0, 6)} AND t.n < ${number()}`,
      () => `t.id IN (SELECT id FROM ${table()} WHERE n = ${number()})`,
    ])();
  const assignment = () =>
    random.pick([
      () => `n = t.n + ${random.int(-9, 9)}`,
      () => `note = concat(t.note, ${text()})`,
      () => `id = ${value()}, note = DEFAULT`,
      () => `(n, note) = (SELECT ${value()}, t.id || 'x')`,
    ])();
  const rows = () => random.array(random.int(1, 3), () => `(${value()}, ${value()}, ${text()})`).join(', ');
  const join = () => `${table()} o WHERE o.id = t.id AND o.n = ${number()}`;
  const statement = random.pick([
    () => `INSERT INTO ${table()} AS t (id, n, note) VALUES ${rows()}`,
    () => `INSERT INTO ${table()} AS t (id, n, note) VALUES ${rows()}`,
    () => `UPDATE ${table()} t SET ${assignment()} WHERE ${condition()}`,
    () => `UPDATE ${table()} t SET ${assignment()} WHERE ${condition()}`,
    () => `UPDATE ${table()} t SET note = 'joined' || o.n FROM ${join()}`,
    () => `DELETE FROM ${table()} t WHERE ${condition()}`,
    () => `DELETE FROM ${table()} t USING ${join()}`,
  ])();
  return statement + random.pick(['', ' RETURNING t.id, t.n, t.note']);
}

/** The outcome of a batch in an ordinary session, in the shape of outcomeOf(). */
async function runPlainly(session, sql) {
  try {
    const results = [await session.query(sql)].flat();
    return {
      affected: results.reduce((sum, { rowCount }) => sum + rowCount, 0),
      returned: results.flatMap(({ rows }) => rows.map((row) => JSON.stringify(row))).sort(),
    };
  } catch (error) {
    return { error: error.code.slice(0, 2) };
  }
}

function outcomeOf(text) {
  const success = text.match(/^Success \| affectedRows=(\d+) \| Committed\.(?: \| returnedRows=(.*))?$/s);
  if (!success) return { error: text.match(/SQLSTATE (\w\w)/)?.[1] ?? text };
  return { affected: Number(success[1]), returned: JSON.parse(success[2] ?? '[]').map((row) => JSON.stringify(row)).sort() };
}

test(`an approved random write leaves the tables as plain SQL would (SEED=${SEED})`, async () => {
  const random = seededRandom();
  const plain = await cluster.session();
  const contents = (schema) =>
    cluster.sql(
      ['parent', 'child', 'part']
        .map((table) => `SELECT '${table}' || t::text AS row FROM ${schema}.${table} t`)
        .join(' UNION ALL ') + ' ORDER BY 1',
    );
  const options = { tools: ['*'], settings: { search_path: 'agent' } };
  const key = await cluster.createKey('confirmed', 'clerk', options);
  const direct = await cluster.createKey('direct', 'clerk', { ...options, approval: 'none' });
  const ways = [
    (sql) => cluster.call(direct, 'execute_dml_sql', { sql }).then(textOf),
    async (sql) => {
      const text = textOf(await cluster.call(key, 'execute_dml_sql', { sql }));
      const id = text.match(/^Pending approval \| writeId=(\d+)/)?.[1];
      return id ? cluster.value('SELECT mcpsql.approve($1)', [id]) : text;
    },
  ];
  for (const era of ERAS) {
    const client = await cluster.client(key, { era, onElicit: () => YES });
    ways.push((sql) => client.callTool({ name: 'execute_dml_sql', arguments: { sql } }).then(textOf));
  }

  let changed = 0;
  for (let round = 0; round < 300; round++) {
    if (round % 50 === 0) {
      for (const schema of ['agent', 'plain']) {
        await plain.query(`DROP SCHEMA IF EXISTS ${schema} CASCADE; CREATE SCHEMA ${schema}; SET search_path = ${schema}; ${SCHEMA}`);
      }
      await plain.query('GRANT USAGE ON SCHEMA agent TO clerk; GRANT ALL ON ALL TABLES IN SCHEMA agent TO clerk');
    }
    const sql = random.array(random.int(1, 3), () => randomStatement(random)).join('; ');
    const expected = await runPlainly(plain, sql);
    assert.deepEqual(outcomeOf(await random.pick(ways)(sql)), expected, sql);
    assert.deepEqual(await contents('agent'), await contents('plain'), sql);
    if (expected.affected > 0) changed++;
  }
  assert.ok(changed >= 75, `only ${changed} writes changed anything`);
});

test('under kill -9 a write is whole and audited, or absent, and never lost or doubled', async () => {
  const random = seededRandom();
  await cluster.sql('CREATE TABLE ledger (write int, half int); GRANT ALL ON ledger TO clerk');
  const direct = await cluster.createKey('ledger_direct', 'clerk', { tools: ['*'], approval: 'none' });
  const key = await cluster.createKey('ledger_confirmed', 'clerk', { tools: ['*'] });
  const acknowledged = [];
  const approvals = new Map();
  let count = 0;

  const send = async (credential, sql, params, capabilities) => {
    const call = { name: 'execute_dml_sql', arguments: { sql }, ...params };
    return (await cluster.rpc(credential, 'tools/call', call, { era: 'modern', capabilities })).json.result;
  };
  // Each proposes a write, and gives the step that commits it.
  const proposers = [
    async (sql) => () => send(direct, sql).then(textOf),
    async (sql) => {
      const form = { elicitation: {} };
      const { requestState, inputRequests } = await send(key, sql, {}, form);
      const inputResponses = { [Object.keys(inputRequests)[0]]: YES };
      return () => send(key, sql, { requestState, inputResponses }, form).then(textOf);
    },
    async (sql) => {
      const [, id] = textOf(await send(key, sql)).match(/writeId=(\d+)/);
      return () => cluster.value('SELECT mcpsql.approve($1)', [id]);
    },
  ];

  /** Writes until the server goes away. */
  async function stream(propose) {
    for (;;) {
      const write = ++count;
      const commit = await propose(`INSERT INTO ledger VALUES (${write}, 1); INSERT INTO ledger VALUES (${write}, 2)`);
      if (propose !== proposers[0]) approvals.set(write, commit);
      assert.match(await commit(), /^Success/);
      acknowledged.push(write);
    }
  }

  for (const victim of [/executor/, /gateway/, null, /executor/, /walwriter/]) {
    const before = acknowledged.length;
    const streams = [...proposers, ...proposers].map(stream);
    const moment = waitUntil(() => acknowledged.length > before + 20).then(() => sleep(random.int(0, 100)));
    await Promise.race([moment, ...streams]);
    await cluster.kill(victim ? random.pick(cluster.processes(victim)).pid : undefined);
    await Promise.allSettled(streams);
  }

  // A client that heard no answer sends its approval again; so does every other.
  for (const [write, commit] of approvals) {
    assert.match(await commit(), acknowledged.includes(write) ? /already committed/ : /^Success|already committed/);
  }
  const applied = await cluster.sql('SELECT write, array_agg(half ORDER BY half) AS halves FROM ledger GROUP BY 1 ORDER BY 1');
  const audited = await cluster.sql(`SELECT substring(statement FROM '\\d+')::int AS write FROM mcpsql.audit_log
    WHERE key_name ~ '^ledger' AND action = 'mcp.dml.executed' AND outcome = 'success' ORDER BY 1`);
  const writes = new Set(applied.map(({ write }) => write));
  for (const { halves } of applied) assert.deepEqual(halves, [1, 2]);
  assert.deepEqual(audited.map(({ write }) => write), [...writes]);
  assert.deepEqual([...acknowledged, ...approvals.keys()].filter((write) => !writes.has(write)), []);
});
