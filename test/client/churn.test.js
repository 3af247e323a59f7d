// Clients that come and go leave nothing behind.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import {
  descriptorCount, ERAS, openSocket, privateMemory, rpcRequest, SANITIZED, startCluster, waitUntil, wireFormat,
} from '../lib/index.js';

const ROUNDS = 500;
const SQL = 'SELECT n, md5(n::text) FROM generate_series(1, 200) AS n';

let cluster;
let key;
before(async () => {
  // One executor, so that each round meets the same processes.
  cluster = await startCluster({ 'mcpsql.max_workers': 1 });
  await cluster.sql('CREATE ROLE reader');
  key = await cluster.createKey('churn', 'reader', { rate_limit: 1_000_000 });
});
after(() => cluster.destroy());

const DROPS = {
  'after the reply': async (socket, request) => {
    socket.write(request);
    await socket.waitFor(/\\"n\\":200,/);
    socket.destroy();
  },
  'without reading the reply': (socket, request) => new Promise((resolve) => socket.write(request, resolve)).then(() => socket.destroy()),
  'with a reset': (socket, request) => new Promise((resolve) => socket.write(request, resolve)).then(() => socket.resetAndDestroy()),
  'in the middle of the request': (socket, request) => new Promise((resolve) => socket.end(request.slice(0, -20), resolve)),
};

async function churn(drop, rounds) {
  for (let round = 0; round < rounds; round++) {
    const request = rpcRequest(key, 'tools/call', { name: 'execute_query_sql', arguments: { sql: SQL } }, { era: ERAS[round % 2] });
    await drop(await openSocket(cluster.port), wireFormat(request));
  }
  // Calls that were abandoned may still fill the queue.
  await waitUntil(async () => (await cluster.query(key, SQL)).length === 200);
}

const workers = () => cluster.processes(/mcpsql /).map(({ pid }) => pid);

for (const [how, drop] of Object.entries(DROPS)) {
  test(`${ROUNDS} rounds of connect, call and drop the socket ${how}`, async () => {
    await churn(drop, ROUNDS / 2);
    await waitUntil(() => cluster.value('SELECT mcpsql.audit_journal_size() = 0'));
    const baseline = workers().map((pid) => ({ pid, descriptors: descriptorCount(pid), memory: privateMemory(pid) }));
    assert.equal(baseline.length, 2);

    await churn(drop, ROUNDS);
    assert.deepEqual(workers(), baseline.map(({ pid }) => pid));
    for (const { pid, descriptors, memory } of baseline) {
      // The journal has a file open only while it holds records.
      await waitUntil(() => descriptorCount(pid) <= descriptors + 1, { what: `process ${pid} to close its descriptors` });
      if (!SANITIZED) await waitUntil(() => privateMemory(pid) < memory + (1 << 20), { what: `process ${pid} to free its memory` });
    }
  });
}
