// The protocol's own conformance scenarios, as far as they need no fixtures.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { ROOT, run, startCluster, VERSIONS } from '../lib/index.js';

const BOTH = ['tools-list', 'resources-list', 'dns-rebinding-protection', 'server-sse-multiple-streams'];
const SCENARIOS = {
  legacy: [...BOTH, 'server-initialize', 'ping', 'server-session-lifecycle'],
  modern: [...BOTH, 'caching', 'http-header-validation', 'sep-2164-resource-not-found',
    'input-required-result-unsupported-methods', 'server-stateless'],
};

const INAPPLICABLE = [
  // We declare no prompts.
  'sep-2549-prompts-list-caching-hints',
  // These call tools of the suite's own example server.
  'sep-2575-server-sends-tools-list-changed-on-subscription',
  'sep-2575-server-rejects-undeclared-capability',
  'sep-2575-missing-capability-http-400',
  'sep-2575-http-server-no-independent-requests-on-stream',
  'sep-2575-server-no-log-without-loglevel',
];

let cluster;

before(async () => {
  cluster = await startCluster();
  await cluster.sql('CREATE ROLE guest; CREATE TABLE item (id int PRIMARY KEY); GRANT SELECT ON item TO guest');
  // The suite cannot send a header.
  await cluster.createKey('guest', 'guest', { anonymous: true });
});
after(() => cluster.destroy());

for (const [era, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    test(`${scenario} in the ${era} era`, async (t) => {
      const folder = path.join(cluster.dir, `${era}-${scenario}`);
      // Its exit status counts the inapplicable checks, so we read them all.
      const output = await run(path.join(ROOT, 'test/node_modules/.bin/conformance'), ['server', '--url', `${cluster.url}/postgres`,
        '--scenario', scenario, '--spec-version', VERSIONS[era], '--output-dir', folder]).catch(({ stdout, stderr }) => stdout + stderr);
      assert.ok(fs.existsSync(folder), output);

      const checks = JSON.parse(fs.readFileSync(path.join(folder, fs.readdirSync(folder)[0], 'checks.json'), 'utf8'));
      const passed = checks.filter(({ status }) => status === 'SUCCESS').length;
      const failed = checks.filter(({ id, status }) => ['FAILURE', 'WARNING'].includes(status) && !INAPPLICABLE.includes(id));
      assert.deepEqual(failed.map(({ id, errorMessage }) => `${id}: ${errorMessage}`), []);
      assert.ok(passed > 0, output);
      t.diagnostic(`${passed} of ${checks.length} checks passed`);
    });
  }
}
