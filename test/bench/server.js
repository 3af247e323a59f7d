// The cluster under test, and its databases.
import fs from 'node:fs';

import { freePort, openSession, openSocket, run, startCluster, waitUntil } from '../lib/index.js';

export const PASSWORD = crypto.randomUUID();

/** The limits are raised, but every check still runs. */
export const KEY_ARGUMENTS = {
  tools: ['*'],
  tables: ['public.*'],
  approval: 'none',
  max_rows: 100_000,
  max_result_size: 64 << 20,
  max_write_rows: 10_000,
  rate_limit: 100_000_000,
};

/** SET="name=value ..." adds to these. */
export const SETTINGS = {
  fsync: 'on',
  shared_buffers: '1GB',
  max_wal_size: '8GB',
  checkpoint_timeout: '1h',
  listen_addresses: '127.0.0.1',
  ...Object.fromEntries((process.env.SET ?? '').split(' ').filter(Boolean).map((pair) => pair.split('='))),
};

export async function startServer() {
  const cluster = await startCluster(SETTINGS, { extension: false });
  const server = new Server(cluster);
  await cluster.reload({ 'mcpsql.unix_socket': server.socket });
  await waitUntil(() => fs.existsSync(server.socket), { what: 'the Unix socket' });
  await cluster.sql('CREATE ROLE agent');
  for (const role of ['toolbox', 'dbhub', 'pgbench']) {
    await cluster.sql(`CREATE ROLE ${role} LOGIN PASSWORD '${PASSWORD}' IN ROLE agent`);
  }
  await cluster.sql('CREATE DATABASE original');
  await cluster.psql(fs.readFileSync(new URL('schema.sql', import.meta.url)), { database: 'original' });
  return server;
}

class Server {
  #tls = false;

  constructor(cluster) {
    this.cluster = cluster;
    this.socket = `${cluster.dir}/mcp.sock`;
    this.port = cluster.port;
  }

  /** A new database with the extension and a key. By default it holds the data of schema.sql. */
  async database(name, template = 'original') {
    const { cluster } = this;
    const options = { database: name };
    await cluster.createDatabase(name, `TEMPLATE ${template} STRATEGY file_copy`);
    const database = {
      name,
      sql: (text, values) => cluster.sql(text, values, options),
      value: (text, values) => cluster.value(text, values, options),
      psql: (script) => cluster.psql(script, options),
      async createKey(keyName, args) {
        const secret = await cluster.createKey(keyName, 'agent', { ...KEY_ARGUMENTS, ...args }, options);
        return { name: keyName, secret, session: await openSession(cluster.url, secret) };
      },
    };
    await database.psql("CREATE EXTENSION pg_prewarm SCHEMA pg_catalog; SELECT pg_prewarm(oid) FROM pg_class WHERE relname IN ('items', 'items_pkey')");
    database.key = await database.createKey('bench');
    return database;
  }

  /** The gateway has one TCP port, so TLS is turned on and off between runs. */
  async useTls(wanted) {
    if (wanted === this.#tls) return;
    const { cluster } = this;
    this.certificate ??= cluster.writeFile('server.pem', await run('openssl', ['req', '-x509', '-nodes',
      '-newkey', 'rsa:2048', '-subj', '/CN=localhost', '-days', '1', '-keyout', '-']));
    // A new port shows when the change has taken effect.
    this.port = wanted ? await freePort() : cluster.port;
    const file = wanted ? this.certificate : null;
    await cluster.reload({ 'mcpsql.ssl_cert_file': file, 'mcpsql.ssl_key_file': file, 'mcpsql.port': this.port });
    (await waitUntil(() => openSocket(this.port), { what: 'the gateway' })).destroy();
    this.#tls = wanted;
  }

  pids(title) {
    return this.cluster.processes(title).map(({ pid }) => pid);
  }

  async stopExecutors() {
    await this.cluster.sql('SELECT pg_terminate_backend(pid, 10000) FROM unnest($1::int[]) AS pid', [this.pids(/mcpsql executor/)]);
  }
}
