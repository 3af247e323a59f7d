// make demo shows what it says it shows, serves, and cleans up on Ctrl-C.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { callTool, jsonOf, ROOT, waitUntil } from '../lib/index.js';

test('the demo', async (t) => {
  // In a process group of its own, as at a terminal.
  const demo = spawn(path.join(ROOT, 'scripts/demo'), { detached: true, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(demo, 'exit');
  const interrupt = () => demo.exitCode === null && process.kill(-demo.pid, 'SIGINT');
  t.after(interrupt);
  let output = '';
  demo.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  await waitUntil(() => demo.exitCode !== null || output.includes('# Serving'), { timeout: 120_000, what: 'the demo' });

  assert.match(output, /"revenue":\d+[^]*payroll[^]*Execution failed[^]*# A write waits/);
  assert.match(output, /Pending approval[^]*7\.90[^]*Success \| affectedRows=1[^]*row set changed after approval[^]*# Serving/);

  const { url, headers } = Object.values(JSON.parse(output.match(/^\{$[^]*^\}$/m)[0]).mcpServers)[0];
  const sql = "SELECT price, stock FROM products WHERE name IN ('Earl Grey', 'Peppermint') ORDER BY name";
  assert.deepEqual(jsonOf(await callTool(url, null, 'execute_query_sql', { sql }, { headers })),
    [{ price: 8.2, stock: 85 }, { price: 5.1, stock: 30 }]);

  const [, folder] = output.match(/psql -h (\S+)/);
  assert.ok(existsSync(folder));
  interrupt();
  assert.deepEqual(await exited, [0, null]);
  assert.ok(!existsSync(folder));
});
