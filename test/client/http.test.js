// What the gateway does with broken requests and with clients that misbehave.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent } from 'node:http';
import { after, before, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';

import {
  descriptorCount, openRequest, openSocket, privateMemory, rawRequest, request, rpcRequest, SANITIZED, seededRandom, startCluster, waitUntil,
} from '../lib/index.js';

const MAX_CONNECTIONS = 40;
const METRICS_TOKEN = 'a-token-for-the-metrics';
const PING = '{"jsonrpc":"2.0","id":1,"method":"ping"}';

let cluster, key, gateway;

before(async () => {
  cluster = await startCluster({
    'mcpsql.max_connections': MAX_CONNECTIONS,
    'mcpsql.metrics_token': METRICS_TOKEN,
    'mcpsql.allowed_hosts': 'DB.example.com, *.internal',
    'mcpsql.allowed_origins': 'https://App.example.com:443/, chrome-extension://abc',
    'mcpsql.max_result_size': '64MB',
    'mcpsql.rate_limit': 1_000_000,
  });
  await cluster.sql('CREATE ROLE reader');
  key = await cluster.createKey('reader', 'reader');
  [{ pid: gateway }] = cluster.processes(/mcpsql gateway/);
});
after(() => cluster.destroy());

const head = (...lines) =>
  ['POST /mcp HTTP/1.1', 'Host: localhost', `Authorization: Bearer ${key}`, 'Content-Type: application/json', ...lines, '', ''].join('\r\n');
const whole = (body) => head(`Content-Length: ${body.length}`) + body;
const queryBody = (sql) => JSON.stringify(rpcRequest(key, 'tools/call', { name: 'execute_query_sql', arguments: { sql } }).body);
const chunked = (...pieces) => head('Transfer-Encoding: chunked') + [...pieces, ''].map((piece) => `${piece.length.toString(16)}\r\n${piece}\r\n`).join('');
const ping = (headers) => cluster.rpc(key, 'ping', {}, { headers });
const get = (path, headers) => request(new URL(path, cluster.url), { method: 'GET', headers });
const many = (count, make) => Promise.all(Array.from({ length: count }, make));
const metrics = async () => (await get('/metrics', { authorization: `Bearer ${METRICS_TOKEN}` })).text;
const metric = async (name) => Number((await metrics()).split('\n').find((line) => line.startsWith(`${name} `)).slice(name.length));
const allClosed = () => waitUntil(async () => (await metric('mcpsql_connections')) === 1);

test('broken HTTP gets its status', async () => {
  for (const [bytes, status] of [
    [head('Content-Length: 5', 'Transfer-Encoding: chunked'), 400],
    [head('Content-Length: 5', 'Content-Length: 6'), 400],
    [head('Content-Length : 5'), 400],
    [head('Content-Length: -1'), 400],
    [head('Content-Length: 9999999999999999'), 413],
    [head('Transfer-Encoding: gzip'), 501],
    [head('Content-Encoding: gzip', 'Content-Length: 5'), 415],
    [head('Authorization: Bearer second'), 400],
    [head('no colon'), 400],
    [Buffer.from(head('Mcp-Name: \xff'), 'latin1'), 400],
    [head(`X-Large: ${'x'.repeat(17_000)}`), 431],
    [`${head('Transfer-Encoding: chunked')}zz\r\n`, 400],
    ['POST /mcp HTTP/1.1\r\n\r\n', 400],
    ['GET /mcp/%zz HTTP/1.1\r\nHost: localhost\r\n\r\n', 404],
    ['GET /mcp/a%00b HTTP/1.1\r\nHost: localhost\r\n\r\n', 404],
    ['GET /mcpx HTTP/1.1\r\nHost: localhost\r\n\r\n', 404],
    ['PUT /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n', 405],
    ['GET /mcp HTTP/1.1\r\nHost: localhost\r\nMCP-Protocol-Version: 2026-07-28\r\n\r\n', 405],
    ['\x16\x03\x01\r\n\r\n', null],
  ]) {
    assert.equal((await rawRequest(cluster.port, bytes)).status, status, String(bytes).slice(-60));
  }
  // For a length past 64 bits, libmicrohttpd 0.9 gives 413 and 1.0 gives 400.
  assert.match(String((await rawRequest(cluster.port, head('Content-Length: 99999999999999999999999'))).status), /^(400|413)$/);
  assert.equal((await ping({ 'x-large': 'x'.repeat(14_000) })).status, 200);
  assert.equal((await ping({ 'content-type': 'application/json-seq' })).status, 415);
  assert.equal((await ping({ 'content-type': 'Application/JSON; charset=utf-8', accept: undefined })).status, 200);
});

test('chunks, 100-continue and pipelining work', async () => {
  assert.equal((await rawRequest(cluster.port, chunked(PING.slice(0, 9), PING.slice(9)))).status, 200);

  const socket = await openSocket(cluster.port);
  socket.write(head(`Content-Length: ${PING.length}`, 'Expect: 100-continue'));
  await socket.waitFor(/100 Continue/);
  socket.write(PING + whole(queryBody('SELECT 41 + 1')) + whole('{') + whole(queryBody('SELECT 42 + 1')));
  await socket.waitFor(/"result":{}.*:42}.*-32700.*:43}/s);
  socket.destroy();
});

test('a body is refused one byte past the limit, before it is sent', async () => {
  const limit = 1024 * 1024;
  assert.equal((await rawRequest(cluster.port, whole(PING.padEnd(limit)))).status, 200);
  const early = await rawRequest(cluster.port, head(`Content-Length: ${limit + 1}`));
  assert.equal(early.status, 413);
  assert.match(early.text, /mcpsql\.max_request_size/);
  assert.equal((await rawRequest(cluster.port, chunked(PING.padEnd(limit), ' '))).status, 413);

  const eager = await fetch(cluster.url, { method: 'POST', body: Buffer.alloc(20 * limit, ' ') });
  assert.equal(eager.status, 413, 'a client that is still sending sees the refusal');
  await eager.text();
});

test('Host and Origin must be loopback or listed', async () => {
  for (const host of ['localhost', '127.0.0.1:1', '[::1]:80', 'db.EXAMPLE.com:8443', 'a.b.internal']) {
    assert.equal((await ping({ host })).status, 200, host);
  }
  for (const host of ['example.com', 'localhost.example.com', '127.0.0.1.example.com', 'xinternal']) {
    const { status, text } = await ping({ host });
    assert.deepEqual([status, /mcpsql\.allowed_hosts/.test(text)], [403, true], host);
  }
  for (const origin of ['null', 'https://example.com', 'http://app.example.com', 'https://app.example.com:444', 'http://localhost.example.com']) {
    const { status, text } = await ping({ origin });
    assert.deepEqual([status, /mcpsql\.allowed_origins/.test(text)], [403, true], origin);
  }
});

test('only a listed origin gets CORS headers', async () => {
  const preflight = (origin) => request(cluster.url, { method: 'OPTIONS', headers: { origin, 'access-control-request-method': 'POST' } });
  for (const origin of ['https://app.example.com', 'chrome-extension://abc']) {
    const { status, headers } = await preflight(origin);
    assert.deepEqual([status, headers['access-control-allow-origin']], [204, origin]);
    assert.match(headers['access-control-allow-headers'], /Authorization.*Mcp-Method/);
    const refused = await ping({ origin, authorization: undefined });
    assert.deepEqual([refused.status, refused.headers['access-control-allow-origin']], [401, origin]);
    assert.match(refused.headers['access-control-expose-headers'], /Mcp-Session-Id, WWW-Authenticate/);
  }
  assert.equal((await preflight('https://example.com')).status, 403);
  assert.equal((await preflight('http://localhost:3000')).headers['access-control-allow-origin'], undefined);
  assert.equal((await ping({ origin: 'http://localhost:3000' })).status, 200);
});

test('health needs nothing, and metrics need their token', async () => {
  assert.match((await rawRequest(cluster.port, 'GET /healthz HTTP/1.0\r\n\r\n')).text, /200 OK.*"role":"primary"/s);
  for (const authorization of [undefined, `Bearer ${key}`]) assert.equal((await get('/metrics', { authorization })).status, 401);

  const calls = await metric('mcpsql_call_duration_seconds_count');
  const odd = await cluster.createKey('a "b" é', 'reader');
  await cluster.query(odd, 'SELECT 1');
  await cluster.call(odd, 'execute_query_sql', { sql: 'SELECT 1/0' });
  assert.equal(await metric('mcpsql_call_duration_seconds_bucket{le="+Inf"}'), calls + 2);
  const labels = '{database="postgres",key="a \\"b\\" é",tool="execute_query_sql"}';
  assert.equal(await metric(`mcpsql_tool_calls_total${labels}`), 2);
  assert.equal(await metric(`mcpsql_tool_failures_total${labels}`), 1);
});

test('clients that only hold connections give way', async () => {
  const holders = await many(3 * MAX_CONNECTIONS, () => openSocket(cluster.port));
  holders.forEach((socket, i) => i % 2 && socket.write(head('Content-Length: 100')));
  assert.deepEqual(await cluster.query(key, 'SELECT 1 AS n'), [{ n: 1 }]);
  await waitUntil(() => holders.filter((socket) => !socket.destroyed).length <= MAX_CONNECTIONS);
  holders.forEach((socket) => socket.destroy());
  await allClosed();
});

test('streams get half of the connections, and past the limit a client is told so', async () => {
  const listen = () => openRequest(cluster.url, { method: 'GET', headers: { authorization: `Bearer ${key}` } });
  const streams = await many(MAX_CONNECTIONS / 2, listen);
  assert.ok(streams.every(({ status }) => status === 200));
  const refused = await listen();
  assert.equal(refused.status, 503);
  await refused.text();

  const agent = new Agent({ keepAlive: true });
  const queued = async () => (await request(new URL('/metrics', cluster.url), { agent, method: 'GET', headers: { authorization: `Bearer ${METRICS_TOKEN}` } })).text;
  const callers = await many(MAX_CONNECTIONS / 2 - 1, () => openSocket(cluster.port));
  callers.forEach((socket) => socket.write(whole(queryBody('SELECT count(*) FROM generate_series(1, 3000) a, generate_series(1, 3000) b, generate_series(1, 3000) c'))));
  await waitUntil(async () => /^mcpsql_queued_jobs 16$/m.test(await queued()));
  const last = await openSocket(cluster.port);
  assert.match(await last.waitFor(/\n\r\n.+\n/), /^HTTP\/1.1 503.*mcpsql\.max_connections/s);

  [agent, last, ...callers].forEach((each) => each.destroy());
  streams.forEach((stream) => stream.close());
  await allClosed();
  assert.equal(await metric('mcpsql_streams'), 0);
});

test('a flood of bad keys is refused while a good one is served', async () => {
  const agent = new Agent({ keepAlive: true, maxSockets: 20 });
  const wrong = [key.replace(/_./, '_x'), `${key}00`, 'nonsense'];
  const flood = many(1500, (_, i) => cluster.rpc(wrong[i % 3], 'tools/list', {}, { agent }));
  for (let i = 0; i < 20; i++) assert.deepEqual(await cluster.query(key, `SELECT ${i} AS n`), [{ n: i }]);
  assert.ok((await flood).every(({ status }) => status === 401));
  agent.destroy();
  assert.ok(cluster.log().match(/mcp\.auth\.failed/g).length < 500, 'the log folds the refusals');
});

test('clients that vanish at any point leave nothing behind', async () => {
  const bytes = whole(queryBody('SELECT repeat(\'x\', 200000)'));
  const vanish = async (i) => {
    const socket = await openSocket(cluster.port);
    await new Promise((resolve) => socket.write(bytes.slice(0, [0, 30, -5, undefined, undefined][i % 5]), resolve));
    if (i % 5 === 4) await socket.waitFor(/HTTP/);
    socket[i % 2 ? 'destroy' : 'resetAndDestroy']();
  };
  const round = async () => {
    for (let i = 0; i < 500; i++) await vanish(i);
    await allClosed();
    return privateMemory(gateway);
  };
  await allClosed();
  const descriptors = descriptorCount(gateway);
  const [first, second] = [await round(), await round()];
  await waitUntil(() => descriptorCount(gateway) <= descriptors);
  if (!SANITIZED) assert.ok(second - first < 200_000, `grew by ${second - first} bytes`);
  assert.equal(await metric('mcpsql_queued_jobs'), 0);
});

test('whatever fills the room for headers, a request is served or refused', async () => {
  const length = `Content-Length: ${PING.length}`;
  for (const [from, to, step, make] of [
    [15_000, 16_500, 13, (size) => head(`X-Large: ${'x'.repeat(size)}`, length) + PING],
    [3000, 16_500, 61, (size) => head(`Cookie: a=${'x'.repeat(size)}`, length) + PING],
    [50, 400, 3, (count) => head(`Cookie: ${'a=b;'.repeat(count)}`, length) + PING],
    [50, 400, 3, (count) => head(...Array(count).fill('a:b'), length) + PING],
    [10, 400, 3, (count) => whole(PING).replace('/mcp', `/mcp?${'a=b&'.repeat(count)}`)],
    [50, 400, 3, (count) => `${chunked(PING).slice(0, -2)}${'a:b\r\n'.repeat(count)}\r\n`],
  ]) {
    const statuses = [];
    for (let size = from; size < to; size += step) statuses.push((await rawRequest(cluster.port, make(size), { timeout: 5000 })).status);
    assert.equal(statuses[0], 200);
    assert.deepEqual(statuses.filter((status) => ![200, 414, 431, null].includes(status)), []);
    assert.notEqual(statuses.at(-1), 200);
  }
});

test('mangled requests never harm the next', async () => {
  const random = seededRandom();
  const samples = [whole(PING), chunked(PING.slice(0, 9), PING.slice(9)), head('Cookie: a="b; c', 'X-Folded: a', ' b', 'Expect: 100-continue') + PING];
  for (let i = 0; i < 1000; i++) {
    let text = random.pick(samples);
    for (let edits = random.int(1, 4); edits > 0; edits--) {
      const at = random.int(0, text.length);
      text = text.slice(0, at) + random.string(random.int(0, 3), '\r\n\0 :;%?=-0f\xff') + text.slice(at + random.int(0, 3));
    }
    const socket = await openSocket(cluster.port);
    socket.write(text + whole(PING), 'latin1');
    await Promise.race([once(socket, 'data'), setTimeout(2)]).catch(() => {});
    socket.destroy();
  }
  await allClosed();
  assert.equal((await ping()).status, 200);
  assert.equal(cluster.processes(/mcpsql gateway/)[0].pid, gateway);
});

test('silent, slow and unreading clients are dropped in time', async () => {
  await cluster.reload({ 'mcpsql.client_timeout': '300ms' });
  const [silent, slowHead, slowBody, unreading] = await many(4, () => openSocket(cluster.port));
  slowHead.write('POST /mcp HTTP/1.1\r\nX-Slow: ');
  slowBody.write(head('Content-Length: 100000'));
  unreading.pause().write(whole(queryBody('SELECT repeat(\'x\', 30000000)')));
  const drip = setInterval(() => [slowHead, slowBody].forEach((socket) => socket.write('x')), 20).unref();
  await Promise.all([silent, slowHead, slowBody].map((socket) => socket.waitForClose()));
  clearInterval(drip);
  await allClosed();
  unreading.destroy();

  const session = await cluster.session();
  await session.query('CREATE TABLE held (); GRANT SELECT ON held TO reader');
  await session.query('BEGIN; LOCK held');
  const answer = cluster.query(key, 'TABLE held');
  await session.query('SELECT pg_sleep(0.7); COMMIT');
  assert.deepEqual(await answer, [], 'the time that a call takes does not count');
});
