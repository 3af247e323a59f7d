// Discovery among 20 and among 5,000 tables of 20 columns.
import assert from 'node:assert/strict';

import { textOf } from '../../lib/index.js';
import { againstPeers, speedup } from './common.js';

const SUBJECTS = 'customer invoice shipment product payment supplier employee contract ticket campaign';
const ASPECTS = 'history summary address status line note event rate limit audit';

const openCatalog = (open, tables) => open(`tables_${tables}`, {
  template: 'template0',
  fill: ({ psql }) => psql(`
    SET synchronous_commit = off;
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO agent;
    SELECT format('CREATE TABLE %s_%s_%s (id int PRIMARY KEY, %s)', subjects[n % 10 + 1], aspects[n / 10 % 10 + 1], n,
      (SELECT string_agg(format('%s_%s %s', subjects[(n + c) % 10 + 1], aspects[c / 2 + 1],
        (ARRAY['int', 'varchar(40)', 'numeric(10, 2)', 'date'])[c % 4 + 1]), ', ') FROM generate_series(1, 19) AS c))
    FROM generate_series(1, ${tables}) AS n, string_to_array('${SUBJECTS}', ' ') AS subjects,
      string_to_array('${ASPECTS}', ' ') AS aspects \\gexec
    VACUUM ANALYZE`),
});

/** One call at both sizes. */
async function bothSizes({ open, compare }, tool, args, work) {
  const results = await compare({
    '20 tables': (await openCatalog(open, 20)).mcpsql(tool, args),
    '5,000 tables': (await openCatalog(open, 5000)).mcpsql(tool, args),
  }, { clients: 1, ...work });
  return [results['20 tables'], results['5,000 tables']];
}

export const catalog = {
  async search({ server, cluster, open, title, compare, target }) {
    title('search_schema among 5,000 tables');
    const db = await openCatalog(open, 5000);
    const args = { query: 'supplier addresses' };
    const search = async () => assert.match(textOf(await cluster.call(db.key.secret, 'search_schema', args)), /supplier_address/);
    const { Cold, Warm } = await compare({
      Cold: { ...db.timed(search, () => server.stopExecutors()), work: { calls: 1 } },
      Warm: db.mcpsql('search_schema', args),
    }, { clients: 1, calls: 30, expect: ['supplier_address'] });
    target('Warm', Warm?.p50, { max: 20, unit: 'ms' });
    target('Cold, with no executor running', Cold?.p50, { max: 500, unit: 'ms' });
  },

  async columns(bench) {
    bench.title('get_columns among 5,000 tables');
    const [few, many] = await bothSizes(bench, 'get_columns', { schemaName: 'public', tableName: 'invoice_history_1' },
      { calls: 2000, expect: ['customer_audit'] });
    bench.target('Time against 20 tables', many?.p50 / few?.p50, { max: 1.1 });
  },

  async tables({ open, title, compare, target }) {
    title('Listing 5,000 tables');
    const db = await openCatalog(open, 5000);
    const once = (contender) => ({ ...contender, work: { calls: 1 } });
    const results = await compare({
      mcpsql: db.mcpsql('get_tables', { schemaName: 'public' }),
      Toolbox: once(db.toolbox('list_tables')),
      'Toolbox, names only': once(db.toolbox('list_tables', { output_format: 'simple' })),
    }, { clients: 1, calls: 10, expect: ['campaign_address_1029', 'ticket_summary_918'] });
    target('Against Toolbox', speedup(results.mcpsql, results.Toolbox), { min: 10 });
    againstPeers(target, results.mcpsql, { Toolbox: results['Toolbox, names only'] });
  },

  async entities(bench) {
    bench.title('describe_entities of every table');
    const [few, many] = await bothSizes(bench, 'describe_entities', {}, { calls: 5, expect: ['invoice_history_1', 'ticket_summary_18'] });
    bench.target('20 tables', few?.p50, { unit: 'ms' });
    bench.target('5,000 tables', many?.p50, { unit: 'ms' });
  },
};
