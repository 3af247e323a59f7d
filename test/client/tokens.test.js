// OAuth access tokens, from a mock issuer on loopback.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { after, before, test } from 'node:test';

import { exportJWK, exportSPKI, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';

import {
  callTool, connectClient, ERAS, jsonOf, openSession, request, rpc, startCluster, textOf, waitUntil,
} from '../lib/index.js';

let cluster, url, provider, issuer, rsa, elliptic;

const now = () => Math.floor(Date.now() / 1000);
const claimsWith = (claims) => ({ iss: issuer, aud: url, sub: 'ann', exp: now() + 600, roles: ['Staff'], ...claims });
const sign = (claims, { privateKey, alg, kid } = rsa, header = {}) =>
  new SignJWT(claimsWith(claims)).setProtectedHeader({ alg, kid, ...header }).sign(privateKey, { crit: { extra: true } });
const ping = (token, options) => rpc(url, token, 'ping', {}, options);
const query = async (token, sql, options) => jsonOf(await callTool(url, token, 'execute_query_sql', { sql }, options));
const whoIs = async (token, headers) => (await query(token, 'SELECT current_user AS role', { headers }))[0].role;
const keySet = async (...pairs) => ({ keys: await Promise.all(pairs.map(async ({ publicKey, kid }) => ({ ...(await exportJWK(publicKey)), kid }))) });
const makePair = async (alg, kid) => ({ alg, kid, ...(await generateKeyPair(alg)) });
const alterIssuer = (option, value) => cluster.sql(`SELECT mcpsql.alter_issuer($1, ${option} => $2)`, [issuer, value]);

/** Registration, an authorization code with PKCE, and a token for the resource that was asked for. */
function startProvider() {
  let authorization;
  return http.createServer(async (incoming, outgoing) => {
    const { pathname, searchParams } = new URL(incoming.url, issuer);
    const body = (await incoming.toArray()).join('');
    const send = (status, json) => outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(json));
    if (pathname === '/.well-known/oauth-authorization-server') {
      send(200, {
        issuer, authorization_endpoint: `${issuer}/authorize`, token_endpoint: `${issuer}/token`, registration_endpoint: `${issuer}/register`,
        response_types_supported: ['code'], code_challenge_methods_supported: ['S256'],
      });
    } else if (pathname === '/register') {
      send(201, { ...JSON.parse(body), client_id: 'registered' });
    } else if (pathname === '/authorize') {
      authorization = Object.fromEntries(searchParams);
      send(200, { code: 'granted' });
    } else if (pathname === '/token'
      && createHash('sha256').update(new URLSearchParams(body).get('code_verifier')).digest('base64url') === authorization.code_challenge) {
      send(200, { token_type: 'Bearer', access_token: await sign({ aud: authorization.resource, scope: authorization.scope }) });
    } else {
      send(404, {});
    }
  }).listen(0, '127.0.0.1');
}

before(async () => {
  provider = startProvider();
  await once(provider, 'listening');
  issuer = `http://127.0.0.1:${provider.address().port}`;
  [cluster, rsa, elliptic] = await Promise.all([startCluster(), makePair('RS256', 'r'), makePair('ES256', 'e')]);
  url = `${cluster.url}/postgres`;
  await cluster.sql(`
    CREATE ROLE nobody; CREATE ROLE staff; CREATE ROLE manager;
    CREATE TABLE note (id int PRIMARY KEY, owner text);
    INSERT INTO note VALUES (1, 'ann'), (2, 'bob');
    GRANT ALL ON note TO staff, manager;
    ALTER TABLE note ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON note USING (owner = mcpsql.claim('sub'))`);
  await cluster.createKey('people', 'nobody', { tools: ['*'], claims: { tenant: 'pinned' } });
  await cluster.sql('SELECT mcpsql.add_issuer($1, $2, $3, $4, $5, $6, $7)',
    [issuer, url, await keySet(rsa, elliptic), 'people', 'roles', { Staff: 'staff', Boss: 'manager' }, ['db.use']]);
});
after(async () => {
  provider.close();
  provider.closeAllConnections();
  await cluster.destroy();
});

for (const era of ERAS) {
  test(`the ${era} client signs in by itself`, async () => {
    const saved = {};
    const authProvider = {
      redirectUrl: `${issuer}/back`,
      clientMetadata: { redirect_uris: [`${issuer}/back`], token_endpoint_auth_method: 'none' },
      redirectToAuthorization: async (page) => (saved.code = (await request(page, { method: 'GET' })).json.code),
    };
    for (const name of ['ClientInformation', 'Tokens', 'CodeVerifier', 'DiscoveryState']) {
      authProvider[`save${name}`] = (value) => void (saved[name] = value);
      authProvider[name[0].toLowerCase() + name.slice(1)] = () => saved[name];
    }
    const connect = () => connectClient(url, undefined, { era, transport: { authProvider } });
    await assert.rejects(connect());
    const { auth } = await import(era === 'modern' ? '@modelcontextprotocol/client' : '@modelcontextprotocol/sdk/client/auth.js');
    assert.equal(await auth(authProvider, { serverUrl: url, authorizationCode: saved.code }), 'AUTHORIZED');

    const client = await connect();
    cluster.defer(() => client.close());
    const result = await client.callTool({ name: 'execute_query_sql', arguments: { sql: 'SELECT id, mcpsql.claim(\'scope\') FROM note' } });
    assert.deepEqual(jsonOf(result), [{ id: 1, claim: 'db.use' }]);
  });
}

test('a challenge leads to the metadata, where there is an issuer', async () => {
  const location = `${new URL(url).origin}/.well-known/oauth-protected-resource/mcp/postgres`;
  assert.equal((await ping(undefined)).headers['www-authenticate'], `Bearer resource_metadata="${location}"`);
  assert.deepEqual((await request(location, { method: 'GET' })).json, {
    resource: url, authorization_servers: [issuer], scopes_supported: ['db.use'], bearer_methods_supported: ['header'],
  });
  for (const suffix of ['', '/template1', '/no_such']) {
    assert.equal((await request(location.replace('/postgres', suffix), { method: 'GET' })).status, 404);
  }
});

test('a token that is not wholly right is refused, with the reason', async () => {
  const [header, , signature] = (await sign()).split('.');
  const impostor = await makePair('ES256', 'e');
  for (const [token, pattern] of [
    [new UnsecuredJWT(claimsWith()).encode(), /RS256 or ES256/],
    [sign({}, { alg: 'HS256', kid: 'r', privateKey: Buffer.from(await exportSPKI(rsa.publicKey)) }), /RS256 or ES256/],
    [sign({}, await makePair('RS256', 'r')), /signature is wrong/],
    [sign({}, impostor, { jwk: await exportJWK(impostor.publicKey) }), /signature is wrong/],
    [`${header}.${(await sign({ sub: 'bob' })).split('.')[1]}.${signature}`, /signature is wrong/],
    [(await sign({}, elliptic)).replace(/[^.]*$/, Buffer.alloc(64).toString('base64url')), /signature is wrong/],
    [(await sign()).replace(/[^.]*$/, ''), /signature is wrong/],
    [sign({}, { ...rsa, kid: 'e' }), /not in the issuer's stored key set/],
    [sign({}, rsa, { crit: ['extra'], extra: 1 }), /critical/],
    [sign({ iss: `${issuer}/` }), /issuer is not accepted/],
    [sign({ aud: `${url}x` }), /another audience/],
    [sign({ aud: undefined }), /another audience/],
    [sign({ exp: now() - 1 }), /expired/],
    [sign({ exp: undefined }), /no expiry/],
    [sign({ nbf: now() + 120 }), /not valid yet/],
    [sign({ sub: undefined }), /no subject/],
    ['a.b.c', /not a signed JWT/],
  ]) {
    const { status, headers, json } = await ping(await token);
    assert.equal(status, 401, String(pattern));
    assert.match(json.error.message, pattern);
    assert.match(headers['www-authenticate'], /^Bearer error="invalid_token", resource_metadata=/);
  }
  for (const token of [sign({}, elliptic), sign({}, { ...rsa, kid: undefined }), sign({ aud: ['other', url], nbf: now() + 30 })]) {
    assert.equal((await ping(await token)).status, 200);
  }
});

test('a token that was accepted still expires', async () => {
  const token = await sign({ exp: now() + 2 });
  assert.equal((await ping(token)).status, 200);
  await waitUntil(async () => (await ping(token)).status === 401, { interval: 100 });
});

test('the role comes from the claim, or from the header among its values', async () => {
  const both = await sign({ roles: ['Guest', 'Staff', 'Boss'] });
  assert.equal(await whoIs(await sign({ roles: 'Boss' })), 'manager');
  assert.equal(await whoIs(await sign({ roles: ['Guest', 'Staff'] })), 'staff');
  assert.equal(await whoIs(both, { 'x-ms-api-role': 'Boss' }), 'manager');
  assert.equal(await whoIs(both, { 'x-ms-api-role': 'Staff' }), 'staff');

  for (const [token, role] of [[both], [both, 'Guest'], [sign(), 'Boss'], [sign({ roles: ['staff'] })], [sign({ roles: 'Not Boss' })], [sign({ roles: undefined })]]) {
    const { status, headers } = await ping(await token, { headers: { 'x-ms-api-role': role } });
    assert.equal(status, 403);
    assert.match(headers['www-authenticate'], /error="insufficient_scope"/);
  }

  for (const [claim, claims] of [
    ['realm_access.roles', { realm_access: { roles: ['Boss'] } }],
    ['https://example.com/roles', { 'https://example.com/roles': ['Boss'] }],
    ['scp', { scp: 'Staffer Boss' }],
    ['roles', { roles: ['Boss'] }],
  ]) {
    await alterIssuer('role_claim', claim);
    assert.equal(await whoIs(await sign(claims)), 'manager');
  }
});

test('each subject has its own rows, sessions, audit and budget', async () => {
  const [ann, bob] = [await sign({ tenant: 'chosen' }), await sign({ sub: 'bob' })];
  const sql = 'SELECT id, mcpsql.claim(\'tenant\') AS tenant FROM note';
  for (let i = 0; i < 3; i++) {
    assert.deepEqual(await query(ann, sql), [{ id: 1, tenant: 'pinned' }]);
    assert.deepEqual(await query(bob, sql), [{ id: 2, tenant: 'pinned' }]);
  }
  assert.deepEqual(
    await cluster.sql('SELECT DISTINCT key_name, subject, role::text FROM mcpsql.audit_log WHERE statement = $1 ORDER BY 2', [sql]),
    ['ann', 'bob'].map((subject) => ({ key_name: 'people', subject, role: 'staff' })));

  const session = await openSession(url, ann);
  assert.equal((await ping(bob, { session })).status, 404);
  assert.equal((await ping(await sign({ jti: 'renewed' }), { session })).status, 200);

  await cluster.sql("SELECT mcpsql.alter_key('people', rate_limit => 1)");
  const spend = async (claims) => (await rpc(url, await sign(claims), 'tools/call', { name: 'get_schemas' })).status;
  assert.deepEqual([await spend({ sub: 'cy' }), await spend({ sub: 'cy', jti: 'new' }), await spend({ sub: 'di' })], [200, 429, 200]);
  await cluster.sql("SELECT mcpsql.alter_key('people', rate_limit => 600)");
});

test('an approval belongs to its subject, and needs the role still mapped', async () => {
  const [ann, bob] = [await sign(), await sign({ sub: 'bob' })];
  const params = { name: 'execute_dml_sql', arguments: { sql: 'INSERT INTO note VALUES (3, mcpsql.claim(\'sub\'))' } };
  const call = async (token, more) => (await rpc(url, token, 'tools/call', { ...params, ...more }, { era: 'modern', capabilities: { elicitation: {} } })).json.result;
  const { requestState } = await call(ann);
  assert.ok((await call(bob, { requestState, inputResponses: { approval: { action: 'accept', content: { approve: true } } } })).isError);

  const propose = async (id) =>
    textOf(await callTool(url, ann, params.name, { sql: params.arguments.sql.replace(3, id) })).match(/writeId=(\d+)/)[1];
  const [kept, lost] = [await propose(4), await propose(5)];
  assert.match(await cluster.value('SELECT mcpsql.approve($1)', [kept]), /^Success/);
  await alterIssuer('roles', { Boss: 'manager' });
  assert.match(await cluster.value('SELECT mcpsql.approve($1)', [lost]).catch(({ message }) => message), /can no longer act/);
  assert.deepEqual(await cluster.sql('SELECT * FROM note WHERE id > 2'), [{ id: 4, owner: 'ann' }]);
});

test('changes to the issuer and its key hold from the next call on', async () => {
  const next = await makePair('ES256', 'next');
  const [old, fresh] = [await sign({ roles: ['Boss'] }), await sign({ roles: ['Boss'] }, next)];
  const statuses = async () => [(await ping(old)).status, (await ping(fresh)).status];
  assert.deepEqual(await statuses(), [200, 401]);
  await alterIssuer('jwks', await keySet(next));
  assert.deepEqual(await statuses(), [401, 200]);

  await cluster.sql('DROP OWNED BY manager; DROP ROLE manager; CREATE ROLE manager');
  assert.equal((await ping(fresh)).status, 403, 'a new role of the same name is not mapped');
  await cluster.sql("SELECT mcpsql.alter_issuer($1, role_claim => '', roles => '{}')", [issuer]);
  assert.equal(await whoIs(fresh), 'nobody');

  await cluster.sql("SELECT mcpsql.revoke_key('people')");
  assert.equal((await ping(fresh)).status, 401);
  await cluster.createKey('people', 'staff');
  assert.equal((await ping(fresh)).status, 401, 'nor does a new key of the same name take over');
  await alterIssuer('key_name', 'people');
  assert.equal(await whoIs(fresh), 'staff');
  await cluster.sql('SELECT mcpsql.drop_issuer($1)', [issuer]);
  assert.equal((await ping(fresh)).headers['www-authenticate'], 'Bearer realm="mcpsql"');
});
