// Where the gateway listens, and how that follows the settings.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { Agent } from 'node:https';
import net from 'node:net';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { freePort, openRequest, openSocket, request, rpc, run, startCluster, waitUntil } from '../lib/index.js';

let cluster, key;

before(async () => {
  cluster = await startCluster();
  await cluster.sql('CREATE ROLE reader');
  key = await cluster.createKey('reader', 'reader');
});
after(() => cluster.destroy());

const status = async () => (await cluster.sql('SELECT * FROM mcpsql_store.gateway_status()'))[0];
const untilStatus = (column, pattern) => waitUntil(async () => pattern.test((await status())[column]), { what: pattern });
const ping = async (url = cluster.url, options = {}) => (await rpc(url, key, 'ping', {}, options)).status;
const untilServed = (url, options) => waitUntil(async () => (await ping(url, options)) === 200);

/** Runs `body` under other settings, and then waits for the usual ones to hold again. */
async function withSettings(settings, body) {
  await cluster.reload(settings);
  try {
    await body();
  } finally {
    await cluster.reload(Object.fromEntries(Object.keys(settings).map((name) => [name, null])));
    await untilServed();
  }
}

async function makeCertificate() {
  const pem = await run('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '-',
    '-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1']);
  const [privateKey, certificate] = pem.split(/(?=-----BEGIN CERTIFICATE)/);
  return { privateKey, certificate };
}

const install = ({ certificate, privateKey }) => ({
  'mcpsql.ssl_cert_file': cluster.writeFile('mcp.crt', certificate),
  'mcpsql.ssl_key_file': cluster.writeFile('mcp.key', privateKey),
});

test('a taken port stops neither SQL callers nor a later attempt', async () => {
  const port = await freePort();
  const squatter = net.createServer().listen(port, '127.0.0.1').unref();
  await once(squatter, 'listening');
  await withSettings({ 'mcpsql.port': port }, async () => {
    await untilStatus('problem', /could not listen on .*: Address already in use/);
    assert.ok(!(await cluster.value(`SELECT mcpsql.call('reader', 'execute_query_sql', '{"sql": "SELECT 1"}')`)).isError);
    squatter.close();
    await untilServed(`http://127.0.0.1:${port}/mcp`);
    await untilStatus('problem', /^null$/);
    await assert.rejects(openSocket(cluster.port), { code: 'ECONNREFUSED' });
  });
});

test('an address beyond loopback needs TLS', async () => {
  await withSettings({ 'mcpsql.listen_addresses': '*' }, async () => {
    await untilStatus('problem', /cannot listen on 0\.0\.0\.0 without TLS.*mcpsql\.allow_plaintext/);
    assert.equal((await status()).addresses, null);
  });
});

test('the path and the public URL change on reload', async () => {
  await withSettings({ 'mcpsql.path': '/a/b/', 'mcpsql.public_url': 'https://DB.example.com' }, async () => {
    const url = new URL('/a/b', cluster.url);
    await untilServed(url);
    assert.equal(await ping(), 404);
    assert.equal(await ping(url, { headers: { host: 'db.example.com', origin: 'https://db.example.com' } }), 200);
    const config = JSON.parse(await cluster.psql(`SELECT mcpsql.client_config('cursor', '${key}')`));
    assert.equal(config.mcpServers.postgres.url, 'https://db.example.com/a/b');
    assert.equal((await request(new URL('/metrics', url), { method: 'GET', headers: { authorization: 'Bearer ' } })).status, 404);
  });
});

test('a certificate is replaced on reload, and a bad one changes nothing', async () => {
  const url = cluster.url.replace('http:', 'https:');
  const [first, second] = [await makeCertificate(), await makeCertificate()];
  await withSettings(install({ ...first, privateKey: second.privateKey }), async () => {
    await untilStatus('problem', /could not load certificate/);
    await assert.rejects(ping(), { code: 'ECONNREFUSED' }, 'there is no falling back to plaintext');

    await cluster.reload(install(first));
    const agent = new Agent({ keepAlive: true, ca: first.certificate });
    await untilServed(url, { agent });
    await assert.rejects(ping());
    await assert.rejects(ping(url, { ca: first.certificate, minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'DEFAULT@SECLEVEL=0' }));
    const sql = 'SELECT repeat(\'x\', 30000) AS x' + ' '.repeat(100_000);
    assert.match((await rpc(url, key, 'tools/call', { name: 'execute_query_sql', arguments: { sql } }, { agent })).text, /x{30000}/);

    await cluster.reload(install(second));
    await untilServed(url, { ca: second.certificate });
    assert.equal(await ping(url, { agent }), 200, 'an open connection is served to its end');
    await assert.rejects(ping(url, { agent }), { code: 'DEPTH_ZERO_SELF_SIGNED_CERT' });

    fs.chmodSync(install(first)['mcpsql.ssl_key_file'], 0o644);
    await cluster.reload();
    await untilStatus('problem', /private key file .* 0600/);
    assert.equal(await ping(url, { ca: second.certificate }), 200);
  });
});

test('the Unix socket serves, also after a crash, and never replaces a file', async () => {
  const socketPath = path.join(cluster.dir, 'mcp.sock');
  await withSettings({ 'mcpsql.unix_socket': socketPath }, async () => {
    await untilServed(cluster.url, { socketPath });
    await cluster.kill((await status()).pid);
    await untilServed(cluster.url, { socketPath });
  });
  await waitUntil(() => !fs.existsSync(socketPath));

  const file = cluster.writeFile('precious', 'kept');
  await withSettings({ 'mcpsql.unix_socket': file }, () => untilStatus('problem', /precious: Address already in use/));
  assert.equal(fs.readFileSync(file, 'utf8'), 'kept');
});

test('enabled = off closes sockets and streams, and stops the executors', async () => {
  const idle = await openSocket(cluster.port);
  const stream = await openRequest(cluster.url, { method: 'GET', headers: { authorization: `Bearer ${key}` } });
  await withSettings({ 'mcpsql.enabled': 'off' }, async () => {
    await Promise.all([idle.waitForClose(), stream.text()]);
    await assert.rejects(openSocket(cluster.port), { code: 'ECONNREFUSED' });
    await waitUntil(() => cluster.processes(/mcpsql executor/).length === 0);
  });
});

test('the gateway outlasts a cancel, and comes back after being terminated', async () => {
  const { pid } = await status();
  await cluster.sql('SELECT pg_cancel_backend($1)', [pid]);
  assert.deepEqual([await ping(), (await status()).pid], [200, pid]);
  cluster.expectInLog('"mcpsql gateway" .* exited with exit code 1');
  await cluster.sql('SELECT pg_terminate_backend($1)', [pid]);
  await waitUntil(async () => ![null, pid].includes((await status()).pid));
  await untilServed();
});
