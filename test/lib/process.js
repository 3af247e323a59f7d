// Running programs, and what /proc says about a process.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

/** Whether the extension is built with sanitizers, which distort memory figures. */
export const SANITIZED = Boolean(process.env.SANITIZE);

/** Resolves to the program's output; rejects, with what it printed, if it fails. */
export function run(program, args, { input, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 1 << 30, ...options }, (error, stdout, stderr) =>
      error ? reject(Object.assign(error, { stdout, stderr })) : resolve(stdout));
    // A program that exits without reading is judged by its status.
    child.stdin.on('error', () => {}).end(input);
  });
}

function readProc(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return '';
    throw error;
  }
}

/** The fields of /proc/PID/stat from the state on; none if the process is gone. */
const statFields = (pid) => readProc(pid, 'stat').split(') ').at(-1).split(' ').filter(Boolean);

export const isAlive = (pid) => statFields(pid).length > 0;

export function childrenOf(parent) {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && Number(statFields(name)[1]) === parent)
    .map((name) => ({ pid: Number(name), title: readProc(name, 'cmdline').replaceAll('\0', ' ').trim() }));
}

/** CPU time of a process and of the children that it has reaped. */
export const cpuSeconds = (pid) =>
  statFields(pid).slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / 100;

/** A size from /proc/PID/status, such as VmHWM, in bytes. */
export const memoryFigure = (pid, name) =>
  1024 * Number(readProc(pid, 'status').match(new RegExp(`^${name}:\\s*(\\d+)`, 'm'))?.[1] ?? 0);

/** Resident heap and stack in bytes: no shared memory, no mapped files. */
export const privateMemory = (pid) => memoryFigure(pid, 'RssAnon');

export const descriptorCount = (pid) => readdirSync(`/proc/${pid}/fd`).length;

export const runningNanoseconds = (pid) => parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'));
