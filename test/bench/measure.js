// Alternating runs, their medians, and profiles.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';

import { cpuSeconds, memoryFigure, ROOT, run, waitUntil } from '../lib/index.js';
import { percentile } from './contenders.js';

const { ROUNDS, SCALE = 1, PEERS, PERF } = process.env;

/** Stretches or shrinks every run. */
export const scale = Number(SCALE);

const PROFILE_SECONDS = 5;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const pidsOf = (cluster) => [cluster.postmasterPid, ...cluster.processes().map(({ pid }) => pid)];

/** The most that a process has held since resetPeak(), less the shared buffers and files it has mapped. */
const peakMemory = (pid) => memoryFigure(pid, 'VmHWM') - memoryFigure(pid, 'RssShmem') - memoryFigure(pid, 'RssFile');

function resetPeak(pid) {
  try {
    fs.writeFileSync(`/proc/${pid}/clear_refs`, '5');
  } catch (error) {
    if (error.code !== 'ENOENT' && error.code !== 'ESRCH') throw error;
  }
}

export const waitForAudit = (database) =>
  waitUntil(() => database.value('SELECT mcpsql.audit_journal_size() = 0'), { what: 'the audit journal to drain', timeout: 60_000 });

/** With `settle`, the run also pays for moving its audit records, so that the next one does not. */
async function runOnce(cluster, contender, work, settle) {
  const cpu = () => sum([...pidsOf(contender.cluster ?? cluster), ...(contender.outsider ? [contender.outsider()] : [])].map(cpuSeconds));
  let memory = 0;
  const sample = () => (memory = Math.max(memory, sum(contender.pids().map(peakMemory))));

  await contender.prepare?.();
  await work.before?.(work);
  contender.pids().forEach(resetPeak);
  const cpuBefore = cpu();
  // pgbench's backends are gone when it returns.
  const sampler = setInterval(sample, 1000 * (work.seconds ?? 0.2));
  const figures = await contender.run({ ...work, ...contender.work }).finally(() => clearInterval(sampler));
  sample();
  if (settle) await waitForAudit(contender.audited);
  return { ...figures, memory, cpu: (1000 * (cpu() - cpuBefore)) / figures.calls };
}

async function profile(cluster, contender, work) {
  const file = path.join(ROOT, 'build/bench/perf.data');
  await runOnce(cluster, contender, work);
  const pids = contender.outsider ? contender.pids() : pidsOf(cluster);
  const perf = spawn('perf', ['record', '-q', '-g', '-o', file, '-p', pids.join(',')], { stdio: 'inherit' });
  const ended = once(perf, 'exit');
  try {
    return await runOnce(cluster, contender, { ...work, seconds: work.seconds && PROFILE_SECONDS });
  } finally {
    perf.kill('SIGINT');
    await ended;
    for (const [sort, limit] of [['dso', 0.5], ['dso,symbol', 0.3]]) {
      const report = await run('perf', ['report', '-f', '-q', '-i', file, '--stdio', '--no-children', '-g', 'none',
        '--sort', sort, '--percent-limit', limit]);
      console.log(report.replace(/ *\n+/g, '\n'));
    }
    console.log(`For more: perf report -f -i ${path.relative(ROOT, file)}`);
  }
}

/**
 * Runs the named contenders in turn, round after round, and resolves to the median
 * of each figure by name. `work.before` is called ahead of every run, and a
 * contender's own `work` overrides the common one.
 */
export async function compare(cluster, contenders, { rounds = 3, clients = 8, ...work }) {
  work = { ...work, clients, seconds: work.calls ? undefined : (work.seconds ?? 1) * scale };
  const entries = Object.entries(contenders)
    .filter(([, { peer }]) => !peer || PEERS === undefined || PEERS.split(/[ ,]/).includes(peer));
  if (PERF) {
    const [name, contender] = entries.find(([label]) => label === PERF) ?? entries[0];
    return { [name]: await profile(cluster, contender, work) };
  }

  const runs = entries.map(() => []);
  for (let round = 0; round < Number(ROUNDS ?? rounds); round++) {
    for (const [i, [, contender]] of entries.entries()) {
      const [, next] = entries[(i + 1) % entries.length];
      const settle = contender.audited && (work.settle || contender.audited !== next.audited);
      runs[i].push(await runOnce(cluster, contender, work, settle));
    }
  }
  return Object.fromEntries(entries.map(([name], i) => [name, Object.fromEntries(Object.keys(runs[i][0])
    .map((figure) => [figure, percentile(runs[i].map((figures) => figures[figure]), 0.5)]))]));
}
