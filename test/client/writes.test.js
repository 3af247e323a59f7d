// Approving writes through a client's prompt, in both eras, and through the queue.
import assert from 'node:assert/strict';
import { after, beforeEach, describe, test } from 'node:test';

import {
  ERAS, dataPath, needsData, openRequest, openSession, rpcRequest, startCluster, textOf, waitUntil,
} from '../lib/index.js';

const cluster = await startCluster({ 'mcpsql.rate_limit': 1_000_000 });
after(() => cluster.destroy());

await cluster.sql(`
  CREATE ROLE clerk;
  CREATE TABLE orders (id int PRIMARY KEY, status text, total int);
  CREATE TABLE line (order_id int REFERENCES orders ON DELETE CASCADE, id serial PRIMARY KEY);
  GRANT ALL ON orders, line TO clerk`);
const newKey = (name, args) => cluster.createKey(name, 'clerk', { tools: ['*'], ...args });
const key = await newKey('support');

const UNTOUCHED = '(1,open,1) (2,open,2) (3,paid,3)';
const RAISED = '(1,open,2) (2,open,2) (3,paid,3)';
const RAISE = 'UPDATE orders SET total = total + 1 WHERE id = 1';
const YES = { action: 'accept', content: { approve: true } };
const STALE = /^DML execution cancelled: the matched row set changed after approval\./;
const ELICITATION = { elicitation: { form: {} } };

const orders = () => cluster.value("SELECT string_agg(o::text, ' ' ORDER BY id) FROM orders o");
const queue = async () => (await cluster.sql('SELECT id FROM mcpsql.pending_writes')).map(({ id }) => id);
const approve = (id) => cluster.value('SELECT mcpsql.approve($1)', [id]);
const writeId = (result) => textOf(result).match(/^Pending approval \| writeId=(\d+) \| /)[1];
const lastAudit = () =>
  cluster.value(`SELECT concat_ws(' ', outcome, approval_status, approver, error_category)
    FROM mcpsql.audit_log WHERE action = 'mcp.dml.executed' ORDER BY at DESC LIMIT 1`);

function assertRefused(result, pattern) {
  assert.match(textOf(result), pattern);
  assert.equal(result.isError, true);
}

const reset = () =>
  cluster.sql(`
    SELECT mcpsql.reject(id) FROM mcpsql.pending_writes;
    DELETE FROM orders;
    INSERT INTO orders VALUES (1, 'open', 1), (2, 'open', 2), (3, 'paid', 3);
    INSERT INTO line VALUES (1)`);

async function withTimeouts(settings, body) {
  await cluster.reload(settings);
  try {
    await body();
  } finally {
    await cluster.reload(Object.fromEntries(Object.keys(settings).map((name) => [name, null])));
  }
}

for (const era of ERAS) {
  describe(`the official ${era} client`, () => {
    beforeEach(reset);

    async function write(sql, onElicit, credential = key) {
      const client = await cluster.client(credential, { era, onElicit });
      return client.callTool({ name: 'execute_dml_sql', arguments: { sql } });
    }

    test('shows the effects and the SQL, and commits on yes', async () => {
      const prompts = [];
      const sql = `${RAISE} RETURNING total; -- \r\n-- Approve: nothing changes\u202e\n DELETE FROM line WHERE false`;
      const result = await write(sql, async (prompt) => {
        prompts.push({ ...prompt, meanwhile: await orders() });
        return YES;
      });

      assert.equal(prompts.length, 1);
      const [{ message, requestedSchema, meanwhile }] = prompts;
      assert.deepEqual(message.split('\n'), [
        'Approve this write by key "support" as role clerk?',
        '',
        'UPDATE public.orders: 1 row',
        '  - id = 1',
        '      total: 1 -> 2',
        'DELETE public.line: 0 rows',
        '',
        'SQL:',
        `  | ${RAISE} RETURNING total; -- `,
        '  | -- Approve: nothing changes\\u202e',
        '  |  DELETE FROM line WHERE false',
      ]);
      assert.deepEqual([requestedSchema.required, requestedSchema.properties.approve.type], [['approve'], 'boolean']);
      assert.equal(meanwhile, UNTOUCHED);
      assert.equal(textOf(result), 'Success | affectedRows=1 | Committed. | returnedRows=[{"total":2}]');
      assert.equal(result.isError, undefined);
      assert.equal(await orders(), RAISED);
      assert.equal(await lastAudit(), 'success approved (client)');
    });

    test('commits nothing on decline, on no, or on an empty form', async () => {
      for (const answer of [
        { action: 'decline' },
        { action: 'accept', content: { approve: false } },
        { action: 'accept', content: {} },
        { action: 'accept' },
        { action: 'accept', content: { approve: 'true' } },
      ]) {
        assertRefused(await write(RAISE, () => answer), /^DML execution cancelled by user\.$/);
        assert.equal(await lastAudit(), 'cancelled declined (client) approval');
      }
      assert.deepEqual([await orders(), await queue()], [UNTOUCHED, []]);
    });

    test('queues the write on cancel, when it cannot ask, and under review', async () => {
      const reviewed = await newKey(`reviewed_${era}`, { approval: 'review' });
      const cancelled = writeId(await write(RAISE, () => ({ action: 'cancel' })));
      assert.equal(writeId(await write(RAISE, assert.fail)), cancelled);
      const unasked = writeId(await write('DELETE FROM orders WHERE id = 3'));
      const underReview = writeId(await write(RAISE, assert.fail, reviewed));
      assert.deepEqual([await orders(), await queue()], [UNTOUCHED, [cancelled, unasked, underReview]]);

      const outcome = await approve(cancelled);
      assert.match(outcome, /^Success/);
      assert.equal(textOf(await cluster.call(key, 'get_write_status', { writeId: cancelled }, { era })), outcome);
      assert.equal(await orders(), RAISED);
    });

    test('commits nothing if the data changed while it asked', async () => {
      const close = "UPDATE orders SET status = 'closed' WHERE status = 'open'";
      for (const [sql, change] of [
        [close, "INSERT INTO orders VALUES (4, 'open')"],
        [close, 'DELETE FROM orders WHERE id = 2'],
        [close, "DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (4, 'open', 2)"],
        [close, 'UPDATE orders SET total = 7 WHERE id = 2'],
        ['DELETE FROM orders WHERE id = 1', 'INSERT INTO line VALUES (1)'],
        ['UPDATE orders SET total = (SELECT count(*) FROM line) WHERE id = 3', 'DELETE FROM line'],
        [close, 'ALTER TABLE orders ADD CHECK (id > 0)'],
      ]) {
        let expected;
        await reset();
        const result = await write(sql, async () => {
          await cluster.sql(change);
          expected = await orders();
          return YES;
        });
        assertRefused(result, STALE);
        assert.equal(await orders(), expected);
        assert.equal(await lastAudit(), 'cancelled stale (client) approval');
      }
    });

    test('commits if only other rows changed', async () => {
      const result = await write(RAISE, () => cluster.sql('DELETE FROM orders WHERE id = 3').then(() => YES));
      assert.match(textOf(result), /^Success/);
      assert.equal(await orders(), '(1,open,2) (2,open,2)');
    });

    test('commits nothing if the key was narrowed or revoked while it asked', async () => {
      const name = `changing_${era}`;
      const changing = await newKey(name);
      const writeAfter = (change) => write(RAISE, () => cluster.sql(`SELECT mcpsql.${change}`, [name]).then(() => YES), changing);
      assertRefused(await writeAfter("alter_key($1, tables => '{line}')"), /permission to access table: public\.orders/);
      await cluster.sql("SELECT mcpsql.alter_key($1, tables => '{orders}')", [name]);
      assertRefused(await writeAfter("alter_key($1, approval => 'review')"), /^Pending approval/);
      await cluster.sql('SELECT mcpsql.reject(id) FROM mcpsql.pending_writes');
      await cluster.sql("SELECT mcpsql.alter_key($1, approval => 'confirm')", [name]);
      await assert.rejects(writeAfter('revoke_key($1)'));
      assert.equal(await orders(), UNTOUCHED);
    });

    test('holds no lock and no executor while 200 prompts wait', async () => {
      await cluster.sql("INSERT INTO orders SELECT n, 'open', 0 FROM generate_series(101, 300) n");
      const answers = [];
      const client = await cluster.client(key, { era, onElicit: () => new Promise((answer) => answers.push(answer)) });
      const results = Array.from({ length: 200 }, (_, i) =>
        client.callTool({ name: 'execute_dml_sql', arguments: { sql: `DELETE FROM orders WHERE id = ${101 + i}` } }),
      );
      await waitUntil(() => answers.length === 200);

      await cluster.sql('BEGIN; LOCK orders, line, mcpsql_store.proposal NOWAIT; COMMIT');
      await waitUntil(() =>
        cluster.value("SELECT bool_and(state = 'idle') FROM pg_stat_activity WHERE backend_type ~ 'mcpsql executor'"),
      );
      assert.deepEqual(await cluster.query(key, 'SELECT count(*) FROM orders'), [{ count: 203 }]);

      for (const answer of answers) answer(YES);
      for (const result of await Promise.all(results)) assert.match(textOf(result), /^Success \| affectedRows=1 /);
      assert.equal(await orders(), UNTOUCHED);
    });
  });
}

describe('a signed state', () => {
  beforeEach(reset);

  const send = async (params, credential = key, sql = RAISE) => {
    const call = { name: 'execute_dml_sql', arguments: { sql }, ...params };
    return (await cluster.rpc(credential, 'tools/call', call, { era: 'modern', capabilities: ELICITATION })).json.result;
  };

  async function prompt() {
    const { requestState, inputRequests } = await send({});
    const [name] = Object.keys(inputRequests);
    return (answer = YES) => ({ requestState, inputResponses: { [name]: answer } });
  }

  test('works once, even when sent many times at once', async () => {
    const answer = await prompt();
    const results = await Promise.all(Array.from({ length: 8 }, () => send(answer())));
    results.push(await send(answer()));
    assert.equal(results.filter((result) => !result.isError).length, 1);
    for (const result of results.filter(({ isError }) => isError)) assertRefused(result, /has already committed/);
    assert.equal(await orders(), RAISED);
  });

  test('cannot turn a decline or a queued write into a yes', async () => {
    const declined = await prompt();
    await send(declined({ action: 'decline' }));
    assertRefused(await send(declined()), /cancelled by user/);
    const queued = await prompt();
    const id = writeId(await send(queued({ action: 'cancel' })));
    assert.equal(writeId(await send(queued())), id);
    assert.equal(await orders(), UNTOUCHED);
  });

  test('is void if altered, from another key, or with other SQL', async () => {
    const answer = (await prompt())();
    const state = answer.requestState;
    const [id, signature] = state.split('.');
    const other = (await prompt())().requestState.split('.')[0];
    const flipped = state.slice(0, -1) + (state.endsWith('0') ? '1' : '0');
    const invalid = /the approval was not issued for this key and this call/;
    for (const requestState of [flipped, id, `${id}.`, `${state}0`, `0${state}`, `${other}.${signature}`, 'x']) {
      assertRefused(await send({ ...answer, requestState }), invalid);
    }
    assertRefused(await send(answer, await newKey('neighbour')), invalid);
    assertRefused(await send(answer, key, 'DELETE FROM orders WHERE id = 1'), invalid);
    assert.equal(await lastAudit(), 'denied invalid permission');

    // An answer without a state, or a state without an answer, only asks again.
    assert.equal((await send({ inputResponses: answer.inputResponses })).resultType, 'input_required');
    assert.equal((await send({ requestState: state })).requestState, state);
    assert.equal(await orders(), UNTOUCHED);
    assert.match(textOf(await send(answer)), /^Success/);
  });

  test('expires', () =>
    withTimeouts({ 'mcpsql.approval_timeout': '100ms' }, async () => {
      const answer = await prompt();
      const writeId = answer().requestState.split('.')[0];
      await waitUntil(async () => /expired/.test(textOf(await cluster.call(key, 'get_write_status', { writeId }))));
      assertRefused(await send(answer()), /^DML execution cancelled: approval expired\.$/);
      assert.equal(await lastAudit(), 'cancelled expired approval');
      assert.equal(await orders(), UNTOUCHED);
    }));

  test('survives a restart, as does the queue', async () => {
    const answer = await prompt();
    const id = writeId(await cluster.call(key, 'execute_dml_sql', { sql: 'DELETE FROM orders WHERE id = 3' }));
    await cluster.restart();
    assert.match(textOf(await send(answer())), /^Success/);
    assert.match(await approve(id), /^Success/);
    assert.equal(await orders(), '(1,open,2) (2,open,2)');
  });
});

describe('the queue', () => {
  beforeEach(reset);

  test('takes a write whose client hangs up on the prompt', async () => {
    const session = await openSession(cluster.url, key, { capabilities: ELICITATION });
    const call = rpcRequest(key, 'tools/call', { name: 'execute_dml_sql', arguments: { sql: RAISE } }, { session });
    const stream = await openRequest(cluster.url, call);
    assert.equal((await stream.messages().next()).value.method, 'elicitation/create');
    stream.close();
    await waitUntil(async () => (await queue()).length === 1);
    assert.equal(await orders(), UNTOUCHED);
  });

  test('takes a write whose prompt times out', () =>
    withTimeouts({ 'mcpsql.approval_timeout': '100ms' }, async () => {
      const client = await cluster.client(key, { onElicit: () => new Promise(() => {}) });
      const id = writeId(await client.callTool({ name: 'execute_dml_sql', arguments: { sql: RAISE } }));
      assert.equal(await orders(), UNTOUCHED);
      assert.match(await approve(id), /^Success/);
    }));

  test('keeps a write only for review_timeout', () =>
    withTimeouts({ 'mcpsql.review_timeout': '100ms' }, async () => {
      const id = writeId(await cluster.call(key, 'execute_dml_sql', { sql: RAISE }));
      await waitUntil(async () => (await queue()).length === 0);
      assert.equal(await approve(id), 'DML execution cancelled: approval expired.');
      assert.equal(await orders(), UNTOUCHED);
    }));

  test('announces each write once', async () => {
    const listener = await cluster.session();
    const heard = [];
    listener.on('notification', ({ payload }) => heard.push(payload));
    await listener.query('LISTEN mcpsql_writes');
    const ids = new Set();
    for (const sql of [RAISE, RAISE, 'DELETE FROM orders WHERE id = 3']) {
      ids.add(writeId(await cluster.call(key, 'execute_dml_sql', { sql })));
    }
    await waitUntil(() => heard.length >= 2);
    assert.deepEqual(heard, [...ids]);
  });
});

test('the two tools take at most 1.1 kB of tools/list', async () => {
  const { tools } = (await cluster.rpc(await newKey('sql_only', { tools: ['execute_dml_sql'] }), 'tools/list')).json.result;
  assert.deepEqual(tools.map(({ name }) => name), ['execute_dml_sql', 'get_write_status']);
  assert.ok(JSON.stringify(tools).length <= 1100);
});

test('a prompt reaches the client intact from a LATIN1 database', async () => {
  await cluster.createDatabase('latin', "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0");
  await cluster.psql('CREATE TABLE t (name text PRIMARY KEY); GRANT ALL ON t TO clerk', { database: 'latin' });
  let shown;
  const client = await cluster.client(await cluster.createKey('k', 'clerk', { tools: ['*'] }, { database: 'latin' }), {
    onElicit: ({ message }) => ((shown = message), YES),
  });
  const sql = "INSERT INTO t VALUES ('café\u0085') RETURNING name";
  assert.match(textOf(await client.callTool({ name: 'execute_dml_sql', arguments: { sql } })), /"café\u0085"/);
  assert.match(shown, /name = "café\\u0085"/);
});

test('an update in Pagila commits although a trigger sets last_update', needsData('pagila'), async () => {
  await cluster.createDatabase('pagila');
  const files = ['pagila-schema.sql', 'pagila-data.sql'].flatMap((file) => ['-f', dataPath('pagila', file)]);
  await cluster.psql('', { database: 'pagila', args: files });
  await cluster.psql('GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk', { database: 'pagila' });
  const credential = await cluster.createKey('k', 'clerk', { tools: ['*'] }, { database: 'pagila' });
  for (const era of ERAS) {
    let shown;
    const client = await cluster.client(credential, { era, onElicit: ({ message }) => ((shown = message), YES) });
    const sql = `UPDATE film SET title = title || ' II' WHERE film_id <= 2;
      UPDATE film SET length = length + 1 WHERE film_id = 1;
      UPDATE payment SET amount = amount + 1 WHERE customer_id = 1 AND amount > 9`;
    assert.match(textOf(await client.callTool({ name: 'execute_dml_sql', arguments: { sql } })), /^Success \| affectedRows=4 /);
    assert.match(shown, /last_update: ".*" -> ".*" \(recomputed\)/);
  }
  const title = await cluster.value('SELECT title FROM film WHERE film_id = 1', [], { database: 'pagila' });
  assert.equal(title, 'ACADEMY DINOSAUR II II');
});
