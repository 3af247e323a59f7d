// A throwaway cluster, as scripts/cluster makes them.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

import pg from 'pg';

import { ROOT } from './data.js';
import { openSocket } from './http.js';
import { callTool, connectClient, jsonOf, rpc } from './mcp.js';
import { childrenOf, isAlive, run } from './process.js';
import { waitUntil } from './wait.js';

const SCRIPT = path.join(ROOT, 'scripts/cluster');

// Nothing in the caller's environment may change where or how we connect.
for (const name of Object.keys(process.env)) if (/^PG[A-Z]/.test(name)) delete process.env[name];

// A test that fails or is interrupted must not leave a server behind.
const running = new Set();
process.on('exit', () => {
  for (const { dir } of running) {
    try {
      execFileSync(SCRIPT, ['stop', dir], { stdio: 'inherit' });
    } catch {
      process.exitCode = 1;
    }
  }
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

export const { escapeIdentifier: quoteName, escapeLiteral: quoteLiteral } = pg;

/**
 * Starts a cluster with extra `settings`, creates the extension in database
 * "postgres" and waits for the gateway. Options: `extension: false` and
 * `gateway: false` skip those steps; `stage` names another server.
 * Pair it with `after(() => cluster.destroy())`.
 */
export async function startCluster(settings = {}, { extension = true, gateway = true, stage } = {}) {
  const cluster = await launch(['start'], settings, gateway, stage);
  if (extension) await cluster.sql('CREATE EXTENSION mcpsql');
  return cluster;
}

async function launch(command, settings, gateway, stage = process.env.STAGE) {
  const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  const output = await run(SCRIPT, [...command, ...flags], { env: { ...process.env, STAGE: stage } });
  const variables = [...output.matchAll(/^export (\w+)='(.*)'$/gm)].map(([, name, value]) => [name, value]);
  const cluster = new Cluster(Object.fromEntries(variables), gateway);
  running.add(cluster);
  await cluster.waitUntilReady();
  return cluster;
}

class Cluster {
  #pools = new Map();
  #cleanups = [];
  #hasGateway;

  constructor(variables, hasGateway) {
    this.#hasGateway = hasGateway;
    this.dir = variables.CLUSTER;
    this.dataDir = path.join(this.dir, 'data');
    this.pgPort = Number(variables.PGPORT);
    /** The gateway's port and endpoint. */
    this.port = Number(variables.MCP_PORT);
    this.url = variables.MCP_URL;
    /** For psql, pg_dump and the like. */
    this.env = { ...process.env, ...variables, PATH: `${this.dir}/stage/programs:${process.env.PATH}` };
  }

  /* SQL */

  #connection(options) {
    return { host: this.dir, port: this.pgPort, user: 'postgres', database: 'postgres', ...options };
  }

  /** Runs SQL as the superuser and resolves to the last statement's rows. Session state may not persist. */
  async sql(text, values, { database = 'postgres' } = {}) {
    if (!this.#pools.has(database)) {
      const pool = new pg.Pool(this.#connection({ database, allowExitOnIdle: true }));
      this.#pools.set(database, pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {})));
    }
    return [await this.#pools.get(database).query(text, values)].flat().at(-1).rows;
  }

  /** The first column of the first row. */
  async value(text, values, options) {
    const [row = {}] = await this.sql(text, values, options);
    return Object.values(row)[0];
  }

  /** A `pg` client of its own, for transactions and LISTEN. Options: database, user. */
  async session(options) {
    const client = new pg.Client(this.#connection(options)).on('error', () => {});
    await client.connect();
    this.defer(() => client.end());
    return client;
  }

  /** Closes the connections of sql(), as dropping or copying their database requires. */
  async disconnect() {
    const pools = [...this.#pools.values()];
    this.#pools.clear();
    await Promise.all(pools.map((pool) => pool.end()));
  }

  /** Runs a script through psql, stopping at the first error, and resolves to its unaligned output. */
  psql(input, { database = 'postgres', args = [] } = {}) {
    return this.run('psql', ['-XqAt', '-v', 'ON_ERROR_STOP=1', '-d', database, ...args], { input });
  }

  /** Runs a client program, such as pg_dump, against this cluster. */
  run(program, args, options) {
    return run(program, args, { env: this.env, ...options });
  }

  /** Runs a program as the server's user, with PGDATA set. */
  runAsServer(program, args) {
    return run(SCRIPT, ['exec', this.dir, program, ...args]);
  }

  /** Creates a database with the extension in it. `clauses` follow its name. */
  async createDatabase(database, clauses = '') {
    await this.sql(`CREATE DATABASE ${quoteName(database)} ${clauses}`);
    await this.psql('CREATE EXTENSION mcpsql', { database });
  }

  /* MCP */

  /** Resolves to a new key. `args` are create_key's named arguments. */
  createKey(name, role, args = {}, options = {}) {
    const named = Object.keys(args).map((argument, i) => `, ${argument} => $${i + 3}`);
    return this.value(`SELECT mcpsql.create_key($1, $2${named.join('')})`, [name, role, ...Object.values(args)], options);
  }

  rpc(key, method, params, options) {
    return rpc(this.url, key, method, params, options);
  }

  call(key, tool, args, options) {
    return callTool(this.url, key, tool, args, options);
  }

  /** The rows of an execute_query_sql call that must succeed. */
  async query(key, sql, options) {
    return jsonOf(await this.call(key, 'execute_query_sql', { sql }, options));
  }

  /** An official client, closed with the cluster. */
  async client(key, options) {
    const client = await connectClient(this.url, key, options);
    this.defer(() => client.close());
    return client;
  }

  /* The server */

  async waitUntilReady() {
    await waitUntil(() => this.value('SELECT true'), { what: 'the server' });
    if (this.#hasGateway) await this.waitForGateway();
  }

  async waitForGateway() {
    (await waitUntil(() => openSocket(this.port), { what: `the gateway on port ${this.port}` })).destroy();
  }

  async start() {
    await this.runAsServer('pg_ctl', ['start', '-s', '-l', path.join(this.dir, 'log')]);
    await this.waitUntilReady();
  }

  async stop(mode = 'fast') {
    await this.disconnect();
    await this.runAsServer('pg_ctl', ['stop', '-s', '-m', mode]);
  }

  async restart(settings = {}) {
    await this.#alterSystem(settings);
    await this.stop();
    await this.start();
  }

  /** Changes settings (null resets one) and signals every process. Poll for the effect. */
  async reload(settings = {}) {
    const loadTime = () => this.psql('SELECT pg_conf_load_time()');
    const before = await loadTime();
    await this.#alterSystem(settings);
    await this.sql('SELECT pg_reload_conf()');
    await waitUntil(async () => (await loadTime()) !== before, { what: 'the reload' });
  }

  async #alterSystem(settings) {
    for (const [name, value] of Object.entries(settings)) {
      await this.sql(`ALTER SYSTEM SET ${name} = ${value === null ? 'DEFAULT' : quoteLiteral(String(value))}`);
    }
  }

  get postmasterPid() {
    return parseInt(fs.readFileSync(path.join(this.dataDir, 'postmaster.pid'), 'utf8'));
  }

  /** The server's child processes whose title matches, as `{pid, title}`. */
  processes(pattern = /./) {
    return childrenOf(this.postmasterPid).filter(({ title }) => pattern.test(title));
  }

  /** kill -9 of one of this cluster's processes, by default the postmaster. Resolves when it serves again. */
  async kill(pid = this.postmasterPid) {
    const postmaster = this.postmasterPid;
    const children = this.processes().map((child) => child.pid);
    if (pid !== postmaster && !children.includes(pid)) throw new Error(`process ${pid} is not of this cluster`);
    this.expectInLog(`\\(PID ${pid}\\) was terminated by signal 9`);
    process.kill(pid, 'SIGKILL');
    await waitUntil(() => ![pid, ...children].some(isAlive), { what: 'the old processes to exit' });
    await this.disconnect();
    await (pid === postmaster ? waitUntil(() => this.start().then(() => true)) : this.waitUntilReady());
  }

  /** A streaming standby, destroyed with this cluster. */
  async standby(settings = {}, { gateway = true } = {}) {
    const standby = await launch(['standby', this.dir], settings, gateway);
    this.defer(() => standby.destroy());
    return standby;
  }

  /** Waits until a standby has replayed all that this cluster has written. */
  async waitForReplay(standby) {
    const position = await this.value('SELECT pg_current_wal_lsn()');
    await waitUntil(() => standby.value('SELECT pg_last_wal_replay_lsn() >= $1', [position]), { what: 'replay' });
  }

  async promote() {
    await this.runAsServer('pg_ctl', ['promote', '-s']);
  }

  /** Writes a file that only the server's user can read, such as a TLS key, and returns its path. */
  writeFile(name, content) {
    const file = path.join(this.dir, name);
    const { uid, gid } = fs.statSync(this.dataDir);
    fs.writeFileSync(file, content, { mode: 0o600 });
    fs.chownSync(file, uid, gid);
    return file;
  }

  /* The log */

  log() {
    return fs.readFileSync(path.join(this.dir, 'log'), 'utf8');
  }

  /** Resolves to the match. `from` is an earlier log().length. */
  waitForLog(pattern, from = 0) {
    return waitUntil(() => this.log().slice(from).match(pattern), { what: `${pattern} in the log` });
  }

  /** Excuses a fault that the test causes on purpose. Takes a pattern for grep -E. */
  expectInLog(pattern) {
    fs.appendFileSync(path.join(this.dir, 'expected'), `${pattern}\n`);
  }

  /* Teardown */

  /** Has destroy() call `cleanup` first. */
  defer(cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  /** Stops and removes the cluster. Rejects if its log shows a crash, a sanitizer's report or a leak. */
  async destroy() {
    if (!running.delete(this)) return;
    const outcomes = await Promise.allSettled(this.#cleanups.map(async (cleanup) => cleanup()));
    // Stopping the server is what ends a query that still holds a connection.
    await Promise.all([this.disconnect(), run(SCRIPT, ['stop', this.dir])]);
    const failure = outcomes.find(({ status }) => status === 'rejected');
    if (failure) throw failure.reason;
  }
}
