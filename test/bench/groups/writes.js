// Writes, with fsync on. Only mcpsql audits them.
import assert from 'node:assert/strict';

import { textOf } from '../../lib/index.js';
import { ONE_ROW, speedup, sqlPeers } from './common.js';

const APPROVAL = { action: 'accept', content: { approve: true } };

/** Both requests of a write that a modern client approves. */
async function approvedUpdate(cluster, key, table, rows) {
  const sql = `UPDATE ${table} SET quantity = quantity + 1 WHERE id <= ${rows}`;
  const call = async (more) => (await cluster.rpc(key.secret, 'tools/call', { name: 'execute_dml_sql', arguments: { sql }, ...more },
    { era: 'modern', capabilities: { elicitation: { form: {} } } })).json.result;
  const { requestState, inputRequests } = await call();
  const result = await call({ requestState, inputResponses: { [Object.keys(inputRequests)[0]]: APPROVAL } });
  assert.match(textOf(result), new RegExp(`^Success \\| affectedRows=${rows} `));
}

export const writes = {
  async 'one-row'({ open, title, compare, target }) {
    title('Update of one row without approval, eight clients');
    const db = await open('writes');
    const sql = 'UPDATE items SET quantity = quantity + 1 WHERE id = <<n>> RETURNING name';
    // The first change to a page logs all of it; no contender should pay for the others.
    await db.psql('UPDATE items SET quantity = 0 WHERE id % 20 = 0; VACUUM items;');
    const { mcpsql, Toolbox } = await compare(
      { mcpsql: db.mcpsql('execute_dml_sql', { sql }), ...sqlPeers(db, sql), pgbench: db.pgbench(sql) }, { ...ONE_ROW, seconds: 0.8 });
    target('Against Toolbox', speedup(mcpsql, Toolbox), { min: 1 });
  },

  async approved({ cluster, open, title, compare, target }) {
    title('Preview and commit of an update');
    const db = await open('writes');
    const key = await db.createKey('asks', { approval: 'confirm' });
    const update = (table, rows) => db.timed(() => approvedUpdate(cluster, key, table, rows));
    const results = await compare({
      '100 rows': update('items', 100),
      '100 of a small table': update('few_items', 100),
      '1,000 rows': update('items', 1000),
      '10,000 rows': update('items', 10_000),
    }, { calls: 9 });
    const time = (name) => results[name]?.p50;
    target('Time per row, 10,000 against 100', time('10,000 rows') / time('100 rows') / 100, { max: 1.25 });
    target('Time per row, 10,000 against 1,000', time('10,000 rows') / time('1,000 rows') / 10, { max: 1.25 });
    target('Time in a table 100 times the size', time('100 rows') / time('100 of a small table'), { max: 1.25 });
  },
};
