// usage: main.js [GROUP | GROUP/LINE]...
//
// A group is an object of lines. A line is a function that takes the context
// made below, and reports through its compare() and target().
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

import { ROOT } from '../lib/index.js';
import { chart } from './chart.js';
import { contendersFor } from './contenders.js';
import { catalog } from './groups/catalog.js';
import { access, scale } from './groups/crowds.js';
import { footprint } from './groups/footprint.js';
import { large, records, shapes, sql } from './groups/reads.js';
import { tools } from './groups/tools.js';
import { writes } from './groups/writes.js';
import { compare, waitForAudit } from './measure.js';
import { details, missed, printLine, summary } from './report.js';
import { startServer } from './server.js';

const GROUPS = { sql, shapes, large, records, tools, scale, access, catalog, writes, footprint };
const OUTPUT = path.join(ROOT, 'build/bench');

function selectLines(wanted) {
  const all = Object.entries(GROUPS).flatMap(([group, lines]) =>
    Object.entries(lines).map(([line, measure]) => ({ name: `${group}/${line}`, measure })));
  const matches = (name, word) => `${name}/`.startsWith(`${word}/`);
  const unknown = wanted.find((word) => !all.some(({ name }) => matches(name, word)));
  if (unknown) {
    console.error(`There is no benchmark "${unknown}". The groups and their lines are:`);
    for (const [group, lines] of Object.entries(GROUPS)) console.error(`  ${group}: ${Object.keys(lines).join(' ')}`);
    process.exit(1);
  }
  return all.filter(({ name }) => !wanted.length || wanted.some((word) => matches(name, word)));
}

async function describeMachine(cluster) {
  const { dependencies, optionalDependencies } = JSON.parse(fs.readFileSync(new URL('package.json', import.meta.url)));
  return `PostgreSQL ${parseInt(await cluster.value('SHOW server_version'))}, MCP Toolbox ${Object.values(optionalDependencies)}` +
    ` and DBHub ${Object.values(dependencies)} on ${os.availableParallelism()} cores (${os.cpus()[0].model}),` +
    ` which the load generator shares, and ${Math.round(os.totalmem() / 2 ** 30)} GB.`;
}

const selected = selectLines(process.argv.slice(2));
const server = await startServer();
const { cluster } = server;
const machine = await describeMachine(cluster);
console.log(machine);

const databases = new Map();

/** The named database with its contenders. `fill` runs when it is first asked for. */
async function open(name, { template, fill } = {}) {
  if (!databases.has(name)) {
    const database = await server.database(name, template);
    await fill?.(database);
    databases.set(name, Object.assign(database, contendersFor(server, database)));
  }
  return databases.get(name);
}

const db = await open('bench');
const lines = [];
for (const { name, measure } of selected) {
  const line = { name, title: name, results: {}, targets: [] };
  try {
    await measure({
      server,
      cluster,
      db,
      open,
      title: (title) => (line.title = title),
      compare: async (contenders, work) => Object.assign(line.results, await compare(cluster, contenders, work)),
      // A figure is NaN if it needs a contender that was left out.
      target: (what, value, goal) => Number.isFinite(value) && line.targets.push({ what, value, ...goal }),
    });
    printLine(line);
    lines.push(line);
  } catch (error) {
    console.log(`\n${name} FAILED: ${error.message}`);
    process.exitCode = 1;
  }

  // No line depends on those before it, or meets the vacuum that they earned.
  await server.useTls(false);
  await waitForAudit(db);
  await db.sql('TRUNCATE mcpsql_store.audit');
}
await cluster.destroy();

const charted = lines.filter(({ name }) => /^(sql\/|records\/by-key|records\/custom-tool)/.test(name));
fs.writeFileSync(path.join(OUTPUT, 'results.md'), summary(lines, machine));
fs.writeFileSync(path.join(OUTPUT, 'details.md'), details(lines));
if (charted.length) fs.writeFileSync(path.join(OUTPUT, 'performance.svg'), chart(charted));

console.log(`\n${missed(lines).map((text) => `Missed ${text}\n`).join('')}` +
  `${lines.length} of ${selected.length} lines ran in ${Math.round(process.uptime())} s; see ${path.relative(ROOT, OUTPUT)}/results.md`);
