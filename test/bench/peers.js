// MCP Toolbox and DBHub, as their makers publish them, each with its default pool.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';

import { freePort, openSocket, waitUntil } from '../lib/index.js';
import { PASSWORD } from './server.js';

const modules = path.join(import.meta.dirname, 'node_modules');
const BY_ID = 'SELECT * FROM items WHERE id = $1';

function toolbox(cluster, database, port) {
  const tool = (name, type, more) => ({ kind: 'tool', name, type, source: 'db', description: name, ...more });
  const documents = [
    { kind: 'source', name: 'db', type: 'postgres', host: '127.0.0.1', port: cluster.pgPort, database, user: 'toolbox', password: PASSWORD },
    tool('execute_sql', 'postgres-execute-sql'),
    tool('list_schemas', 'postgres-list-schemas'),
    tool('list_tables', 'postgres-list-tables'),
    tool('item_by_id', 'postgres-sql', { statement: BY_ID, parameters: [{ name: 'id', type: 'integer', description: 'id' }] }),
  ];
  const config = cluster.writeFile(`toolbox-${database}.yaml`, documents.map((document) =>
    Object.entries(document).map(([name, value]) => `${name}: ${JSON.stringify(value)}\n`).join('')).join('---\n'));
  return [path.join(modules, '@toolbox-sdk/server-linux-x64/bin/toolbox'), '--config', config, '-a', '127.0.0.1',
    '-p', port, '--disable-version-check', '--disable-reload', '--log-level', 'ERROR'];
}

function dbhub(cluster, database, port) {
  const config = cluster.writeFile(`dbhub-${database}.toml`, `
    [[sources]]
    id = "db"
    dsn = "postgres://dbhub:${PASSWORD}@127.0.0.1:${cluster.pgPort}/${database}?sslmode=disable"
    [[tools]]
    name = "execute_sql"
    source = "db"
    [[tools]]
    name = "search_objects"
    source = "db"
    [[tools]]
    name = "item_by_id"
    source = "db"
    description = "item_by_id"
    statement = "${BY_ID}"
    parameters = [{ name = "id", type = "integer", description = "id" }]
  `);
  return [process.execPath, path.join(modules, '@bytebase/dbhub/dist/index.js'), '--config', config,
    '--transport', 'http', '--host', '127.0.0.1', '--port', port];
}

/** Starts "toolbox" or "dbhub" on loopback until the cluster is destroyed. Resolves to `{pid, port}`. */
export async function startPeer(name, cluster, database) {
  const port = await freePort();
  const [program, ...args] = { toolbox, dbhub }[name](cluster, database, port);
  const log = path.join(cluster.dir, `${name}-${database}.log`);
  const output = fs.openSync(log, 'w');
  const child = spawn(program, args, { cwd: cluster.dir, env: {}, stdio: ['ignore', output, output] });
  await once(child, 'spawn');
  const stop = () => child.kill('SIGKILL');
  cluster.defer(stop);
  process.on('exit', stop);
  await waitUntil(async () => child.exitCode !== null || (await openSocket(port)).destroy(), { what: name });
  if (child.exitCode !== null) throw new Error(`${name} did not start:\n${fs.readFileSync(log, 'utf8')}`);
  return { pid: child.pid, port };
}
