// What mcpsql costs a cluster: memory, processor time when idle, and being loaded at all.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

import { privateMemory, runningNanoseconds, startCluster } from '../../lib/index.js';
import { plainPgbench } from '../contenders.js';
import { scale, waitForAudit } from '../measure.js';
import { cost, ONE_ROW, oneRow } from './common.js';

const MB = 2 ** 20;

/** By then, executors without work have slowed their upkeep. */
const DOZE_MS = 1500;

/** Queries that fail in the parser, the executor and the sandbox, and what their replies hold. */
const FAILURES = {
  'SELECT <<n>> FROM': '42601',
  'SELECT <<n>> / 0': '22012',
  'SELECT <<n>> FROM pg_authid': 'permission',
};

export const footprint = {
  async memory({ server, db, title, target }) {
    const tenth = Math.ceil(100_000 * scale);
    title(`Private memory over ${(10 * tenth).toLocaleString('en')} calls, of which 9% fail`);
    await server.stopExecutors();
    const largest = (kind) => Math.max(...server.pids(kind).map(privateMemory)) / MB;
    const samples = [];
    while (samples.length < 10) {
      for (const [sql, text] of Object.entries(FAILURES)) {
        await db.mcpsql('execute_query_sql', { sql }).run({ ...ONE_ROW, clients: 8, calls: Math.ceil(0.03 * tenth), expect: [text] });
      }
      await oneRow(db).run({ ...ONE_ROW, clients: 8, calls: Math.ceil(0.91 * tenth) });
      samples.push({ gateway: largest(/mcpsql gateway/), executor: largest(/mcpsql executor/) });
    }
    for (const [kind, max] of [['gateway', 10], ['executor', 30]]) {
      const peak = (from, to) => Math.max(...samples.slice(from, to).map((sample) => sample[kind]));
      target(`Largest ${kind}`, peak(0, 10), { max, unit: 'MB' });
      target(`Growth of the ${kind} in the second half`, peak(5, 10) - peak(0, 5), { max: 1, unit: 'MB' });
    }
  },

  async 'first-call'({ server, cluster, db, title, compare, target }) {
    title('First call to an idle database');
    const call = async () => assert.deepEqual(await cluster.query(db.key.secret, 'SELECT name FROM items WHERE id = 7'), [{ name: 'Item 7.' }]);
    const { mcpsql } = await compare({ mcpsql: db.timed(call, () => server.stopExecutors()) }, { calls: 5 });
    target('Answer', mcpsql.p50, { max: 30, unit: 'ms' });
  },

  async idle({ server, db, title, target }) {
    title('An idle server, with its executors still running');
    await oneRow(db).run({ ...ONE_ROW, clients: 8, calls: 1000 });
    await waitForAudit(db);
    await sleep(DOZE_MS);
    const pids = server.pids(/mcpsql /);
    const used = () => pids.reduce((sum, pid) => sum + runningNanoseconds(pid), 0);
    const seconds = 4 * scale;
    const before = used();
    await sleep(1000 * seconds);
    target('Share of one core', (used() - before) / 1e7 / seconds, { max: 0.1, unit: '%' });
  },

  async loading({ title, compare, target }) {
    title('pgbench, one row, with and without mcpsql loaded');
    const clusters = {
      'Not loaded': await startCluster({ shared_preload_libraries: '' }, { extension: false, gateway: false }),
      Loaded: await startCluster(),
    };
    for (const cluster of Object.values(clusters)) await cluster.run('pgbench', ['--initialize', '--quiet']);
    const results = await compare(Object.fromEntries(Object.entries(clusters).map(([name, cluster]) =>
      [name, plainPgbench(cluster, 'SELECT abalance FROM pgbench_accounts WHERE aid = <<n>>')])), { range: 100_000, rounds: 11, seconds: 0.6 });
    target('Cost of loading', cost(results.Loaded, results['Not loaded']), { max: 1, unit: '%' });
    for (const cluster of Object.values(clusters)) await cluster.destroy();
  },
};
