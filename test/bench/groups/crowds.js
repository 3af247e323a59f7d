// Many clients, keys, roles and audit rows, and the cost of each way to guard access.
import assert from 'node:assert/strict';

import { exportJWK, generateKeyPair, SignJWT } from 'jose';

import { KEY_ARGUMENTS } from '../server.js';
import { againstPeers, cost, ONE_ROW, oneRow, speedup, sqlPeers } from './common.js';

/** Makes `count` keys, spread over the roles that `role` names for each `n`, and returns their file. */
async function keyFile(cluster, db, prefix, count, role) {
  const named = Object.keys(KEY_ARGUMENTS).map((name, i) => `${name} => $${i + 1}`);
  const rows = await db.sql(`SELECT mcpsql.create_key('${prefix}' || n, (${role})::name, ${named}) AS key
    FROM generate_series(1, ${count}) AS n`, Object.values(KEY_ARGUMENTS));
  return cluster.writeFile(`${prefix}.keys`, rows.map(({ key }) => `${key}\n`).join(''));
}

// A session belongs to one key, so lines with several credentials do without.
const via = 'modern';

/** For targets of a few percent: more and longer rounds, each from an empty audit journal. */
const FINE = { ...ONE_ROW, rounds: 9, seconds: 2.5, settle: true };

export const scale = {
  async clients({ db, title, compare, target }) {
    title('SQL, one row, 1 to 256 clients');
    const withClients = (clients, contender) => ({ ...contender, work: { clients } });
    const counts = [1, 8, 32, 256];
    const results = await compare(Object.fromEntries([
      ...counts.map((clients) => [`mcpsql, ${clients}`, withClients(clients, oneRow(db))]),
      ['Toolbox, 256', withClients(256, sqlPeers(db, ONE_ROW.sql).Toolbox)],
    ]), { ...ONE_ROW, seconds: 0.8 });
    const peak = Math.max(...counts.map((clients) => results[`mcpsql, ${clients}`]?.rate));
    target('Throughput at 256 against the peak', (100 * results['mcpsql, 256']?.rate) / peak, { min: 80, unit: '%' });
    againstPeers(target, results['mcpsql, 256'], { Toolbox: results['Toolbox, 256'] });
  },

  async keys({ cluster, open, title, compare, target }) {
    title('SQL, one row, 10,000 keys');
    const db = await open('keys');
    const many = oneRow(db, { via, keyFile: await keyFile(cluster, db, 'key', 10_000, "'agent'") });
    // Each executor loads a key when it first meets it.
    await many.run({ ...ONE_ROW, clients: 8, calls: 400_000 });
    const results = await compare({ 'One key in use': oneRow(db, { via }), '10,000 in use': many }, FINE);
    target('Cost against one key', cost(results['10,000 in use'], results['One key in use']), { max: 10, unit: '%' });
  },

  async roles({ cluster, db, title, compare, target }) {
    title('SQL, one row, 500 roles');
    await db.psql("SELECT format('CREATE ROLE agent_%s IN ROLE agent', n) FROM generate_series(1, 500) AS n \\gexec");
    const many = oneRow(db, { via, keyFile: await keyFile(cluster, db, 'role', 500, "'agent_' || n") });
    const results = await compare({ 'One role': oneRow(db, { via }), '500 roles': many }, { ...ONE_ROW, seconds: 0.8 });
    target('Cost against one role', cost(results['500 roles'], results['One role']), { unit: '%' });
  },

  async audit({ db, open, title, compare, target }) {
    title('SQL, one row, a million audit rows');
    const old = await open('audited', { fill: ({ psql }) => psql(`
      INSERT INTO mcpsql_store.audit (id, at, key_name, action, outcome, statement, contains_cte, contains_subquery, count)
      SELECT md5(n::text)::uuid, now() - (1000000 - n) * interval '1 s', 'bench', 'mcp.query.executed', 'success',
        'SELECT * FROM items WHERE id = ' || n, false, false, 1
      FROM generate_series(1, 1000000) AS n;
      VACUUM ANALYZE mcpsql_store.audit`) });
    const results = await compare({ 'A new audit': oneRow(db), 'A million rows': oneRow(old) }, { ...ONE_ROW, seconds: 0.8 });
    target('Cost against a new audit', cost(results['A million rows'], results['A new audit']), { unit: '%' });
  },
};

export const access = {
  async tls({ db, title, compare, target }) {
    title('SQL, one row, TLS with keep-alive');
    const { Plain, TLS } = await compare({ Plain: oneRow(db), TLS: oneRow(db, { via: 'tls' }) }, ONE_ROW);
    target('Throughput against plain HTTP', 100 * speedup(TLS, Plain), { min: 80, unit: '%' });
  },

  async masks({ open, title, compare, target }) {
    title('SQL, one row, with a mask on another table');
    // Two copies of one database can differ by more than the target, so the mask comes and goes in one.
    const db = await open('masked');
    const after = (change) => ({ ...oneRow(db), prepare: () => db.sql(`SELECT mcpsql.${change}('public.customers.customer')`) });
    const results = await compare({ 'No mask': after('unmask_column'), 'A mask': after('mask_column') }, FINE);
    target('Cost of the mask', cost(results['A mask'], results['No mask']), { max: 3, unit: '%' });
  },

  async tokens({ cluster, open, title, compare, target }) {
    title('SQL, one row, a repeated RS256 token');
    const db = await open('tokens');
    const issuer = 'https://issuer.example';
    const { publicKey, privateKey } = await generateKeyPair('RS256');
    await db.sql('SELECT mcpsql.add_issuer($1, $2, $3, $4)',
      [issuer, cluster.url, { keys: [{ ...(await exportJWK(publicKey)), kid: 'one' }] }, db.key.name]);
    const secret = await new SignJWT().setProtectedHeader({ alg: 'RS256', kid: 'one' }).setIssuer(issuer)
      .setAudience(cluster.url).setSubject('someone').setExpirationTime('1h').sign(privateKey);
    const { Key, Token } = await compare({
      Key: oneRow(db, { via }),
      Token: { ...oneRow(db, { via, key: { secret } }), work: { path: `/mcp/${db.name}` } },
    }, FINE);
    target('Cost against a key', cost(Token, Key), { max: 10, unit: '%' });
  },

  async flood({ db, title, compare, target }) {
    title('SQL, one row, one client, beside a key that floods from 32 connections');
    const quiet = oneRow(db);
    const flooder = oneRow(db, { key: await db.createKey('flooder', { rate_limit: 600 }) });
    const flood = (work) => flooder.run({ ...ONE_ROW, clients: 32, refusal: 429, ...work });
    assert.ok((await flood({ calls: 1000 })).refused, 'the flooding key never reached its limit');
    const flooded = { ...quiet, run: async (work) => (await Promise.all([quiet.run(work), flood({ seconds: work.seconds })]))[0] };
    const { Alone, Flooded } = await compare({ Alone: quiet, Flooded: flooded }, { ...ONE_ROW, clients: 1 });
    target('p99 against being alone', Flooded?.p99 / Alone?.p99, { max: 3 });
  },
};
