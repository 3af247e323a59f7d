// Real agents connect with what client_config prints, and complete a call.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { run, startCluster } from '../lib/index.js';
import { AGENTS } from './agents.js';
import { startModel } from './model.js';

let cluster;
before(async () => {
  cluster = await startCluster();
  await cluster.sql('CREATE TABLE words AS SELECT md5(random()::text) AS word; CREATE ROLE agent; GRANT ALL ON words TO agent');
});
after(() => cluster.destroy());

/** In a new home and an empty environment, so that nothing of the user's is read or sent. */
function runAgent(name, config, model) {
  const { files, env, command: [script, ...args] } = AGENTS[name](config, model.url);
  const home = path.join(cluster.dir, name);
  const project = path.join(home, 'project');
  fs.mkdirSync(project, { recursive: true });
  for (const [file, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(home, file)), { recursive: true });
    fs.writeFileSync(path.join(home, file), content);
  }
  return run(process.execPath, [path.join(import.meta.dirname, 'node_modules', script), ...args], {
    cwd: project,
    timeout: 120_000,
    env: { PATH: process.env.PATH, HOME: home, HTTP_PROXY: model.url, HTTPS_PROXY: model.url, NO_PROXY: 'localhost,127.0.0.1', ...env },
  });
}

for (const name of Object.keys(AGENTS)) {
  test(name, async (t) => {
    const model = await startModel('execute_query_sql', { sql: 'SELECT word FROM words' });
    t.after(model.close);
    const key = await cluster.createKey(name, 'agent', { tools: ['*'] });
    const output = await runAgent(name, await cluster.value('SELECT mcpsql.client_config($1, $2)', [name, key]), model);

    assert.match(output, new RegExp(`The tool said: .*${await cluster.value('TABLE words')}`));
    assert.deepEqual(await cluster.sql('SELECT tool, outcome FROM mcpsql.audit_log WHERE key_name = $1 AND tool <> $2', [name, 'resources/list']),
      [{ tool: 'execute_query_sql', outcome: 'success' }]);
    const { tools } = (await cluster.rpc(key, 'tools/list')).json.result;
    const dropped = tools.map((tool) => tool.name).filter((tool) => !model.offered.values().some((offered) => offered.endsWith(tool)));
    assert.deepEqual(dropped, [], 'the agent kept tools from its model');
    assert.deepEqual(model.refused, [], 'the agent tried to reach other hosts');
  });
}
