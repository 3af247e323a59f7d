// The ways to make a call. A contender has `pids()`, the processes that serve it,
// and `run(work)`, which resolves to `{calls, rate, p50, p99}`; times are in ms.
//
// Work is `{clients, seconds or calls, range, expect}`. Its texts and the
// arguments may hold the placeholders that load.c describes.
import fs from 'node:fs';
import path from 'node:path';

import { quoteLiteral, ROOT, rpcRequest, run } from '../lib/index.js';
import { startPeer } from './peers.js';
import { PASSWORD } from './server.js';

const LOAD = path.join(ROOT, 'build/bench/load');

/** The unmeasured start of a timed run, as a share of the measured part. */
const LEAD_IN = 0.25;

/** A placeholder on its own stands for a number. The space keeps pgbench from reading ":" and ":n" as a cast. */
const toJson = (value) => JSON.stringify(value).replace(/"(<<[^>]+>>)"/g, ' $1');

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

async function load(flags, { headers, body }, work) {
  const { clients, seconds, calls, range = 1, expect, refusal, path: endpoint = '/mcp' } = work;
  const head = Object.entries({ host: 'localhost', ...headers, 'content-length': '<<length>>' })
    .map(([name, value]) => `${name}: ${value}\r\n`).join('');
  const args = [...flags, '-c', clients, '-r', range, '-h', `POST ${endpoint} HTTP/1.1\r\n${head}\r\n`, '-b', toJson(body),
    ...expect.flatMap((text) => ['-e', text]), ...(refusal ? ['-a', refusal] : []),
    ...(calls ? ['-n', calls, '-t', 600] : ['-w', seconds * LEAD_IN, '-t', seconds])];
  return JSON.parse(await run(LOAD, args).catch((error) => Promise.reject(new Error(error.stderr || error.message))));
}

const mcpRequest = (secret, tool, args, options) => tool === 'tools/list'
  ? rpcRequest(secret, tool, {}, { id: '<<serial>>', ...options })
  : rpcRequest(secret, 'tools/call', { name: tool, arguments: args }, { id: '<<serial>>', ...options });

/** Runs pgbench and reads the figures from its log, which leaves out connecting and the lead-in. */
async function pgbench(cluster, statement, flags, { clients, seconds, calls, range = 1 }) {
  const variables = [`\\set n random(1, ${range})`];
  const text = statement.replace(/<<(\w+)(?:\+(\d+))?>>/g, (_, name, offset) => {
    if (name === 'serial') variables.push(`\\set serial :turn * ${clients} + :client_id + 1`, '\\set turn :turn + 1');
    if (offset) variables.push(`\\set n${offset} :n + ${offset}`);
    return `:${name}${offset ?? ''}`;
  });
  const script = cluster.writeFile('script.sql', `${[...new Set(variables)].join('\n')}\n${text}\n`);
  const logs = fs.mkdtempSync(path.join(cluster.dir, 'pgbench-'));
  const args = ['-n', '-f', script, '-D', 'turn=0', '-c', clients, '-l', `--log-prefix=${logs}/log`, ...flags];
  const options = { env: { ...cluster.env, PGPASSWORD: PASSWORD } };

  // pgbench counts whole seconds, and ends its run on SIGALRM.
  const output = await (calls
    ? run('pgbench', ['-t', Math.ceil(calls / clients) + 1, ...args], options)
    : run('timeout', ['--preserve-status', '--foreground', '-s', 'ALRM', 0.02 * clients + seconds * (1 + LEAD_IN),
      'pgbench', '-T', 600, '--sampling-rate=0.25', ...args], options));

  const records = fs.readFileSync(path.join(logs, fs.readdirSync(logs)[0]), 'utf8').trim().split('\n')
    .map((line) => line.split(' ').map(Number))
    .map(([client, number, micros, , epoch, fraction]) => ({ client, number, ms: micros / 1e3, at: epoch + fraction / 1e6 }));
  fs.rmSync(logs, { recursive: true });
  const measured = calls ? records : records.filter(({ at }) => at >= records.at(-1).at - seconds);
  const byClient = [...Map.groupBy(measured, ({ client }) => client).values()].filter((own) => own.length > 1);
  const rates = byClient.map((own) => (own.at(-1).number - own[0].number) / (own.at(-1).at - own[0].at));
  const latencies = byClient.flatMap((own) => own.slice(1).map(({ ms }) => ms));
  return {
    calls: Number(output.match(/actually processed: (\d+)/)[1]),
    rate: (rates.reduce((sum, rate) => sum + rate, 0) / rates.length) * clients,
    p50: percentile(latencies, 0.5),
    p99: percentile(latencies, 0.99),
  };
}

/** Makes contenders for a database of server.js. */
export function contendersFor(server, database) {
  const { cluster } = server;
  const workers = () => server.pids(/mcpsql (gateway|executor)/);
  const backends = (role) => server.pids(new RegExp(`: ${role} ${database.name} `));
  const peers = {};

  const peer = (name) => (tool, args = {}) => ({
    peer: name,
    async prepare() {
      if (peers[name]) return;
      peers[name] = await startPeer(name, cluster, database.name);
      // Fills its pool, and gives DBHub's compiler its time.
      await load(['-p', peers[name].port], mcpRequest(null, 'execute_sql', { sql: 'SELECT <<n>> AS answer' }),
        { clients: 8, calls: 2000, range: 1000, expect: ['answer'] });
    },
    pids: () => [peers[name].pid, ...backends(name)],
    outsider: () => peers[name].pid,
    run: (work) => load(['-p', peers[name].port], mcpRequest(null, tool, args), work),
  });

  return {
    /** `via` is legacy, modern, tls or socket. `keyFile` holds keys to use at random. */
    mcpsql: (tool, args = {}, { via = 'legacy', key = database.key, keyFile } = {}) => ({
      audited: database,
      prepare: () => server.useTls(via === 'tls'),
      pids: workers,
      run: (work) => load(
        [...(via === 'socket' ? ['-u', server.socket] : ['-p', server.port]), ...(via === 'tls' ? ['-s'] : []),
          ...(keyFile ? ['-k', keyFile] : [])],
        mcpRequest(keyFile ? '<<key>>' : key.secret, tool, args, via === 'modern' ? { era: via } : { session: key.session }),
        work),
    }),

    /** mcpsql.call(), where a wrong answer is a division by zero. */
    sqlCall: (tool, args = {}) => ({
      audited: database,
      pids: workers,
      run: (work) => pgbench(cluster,
        `SELECT 1 / (mcpsql.call('${database.key.name}', '${tool}', ${quoteLiteral(toJson(args))})::text` +
        ` LIKE ALL (ARRAY[${work.expect.map((text) => quoteLiteral(`%${text}%`))}]))::int`,
        [database.name], work),
    }),

    /** Any function as the call, for what takes several requests. `before` is not timed. */
    timed: (call, before) => ({
      audited: database,
      prepare: () => server.useTls(false),
      pids: workers,
      async run({ calls }) {
        const latencies = [];
        while (latencies.length < calls) {
          await before?.();
          const start = performance.now();
          await call();
          latencies.push(performance.now() - start);
        }
        const total = latencies.reduce((sum, ms) => sum + ms);
        return { calls, rate: (1000 * calls) / total, p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99) };
      },
    }),

    toolbox: peer('toolbox'),
    dbhub: peer('dbhub'),

    pgbench: (statement, mode = 'simple') => ({
      peer: 'pgbench',
      pids: () => backends('pgbench'),
      run: (work) => pgbench(cluster, statement, ['-M', mode, '-h', '127.0.0.1', '-U', 'pgbench', database.name], work),
    }),
  };
}

/** pgbench on a cluster of its own, as its superuser. */
export const plainPgbench = (cluster, statement) => ({
  cluster,
  pids: () => cluster.processes(/\[local\]/).map(({ pid }) => pid),
  run: (work) => pgbench(cluster, statement, [], work),
});
