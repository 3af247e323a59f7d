// What several groups share.

export const ITEMS = 1_000_000;
export const FEW_ITEMS = 10_000;

/** A query for `rows` rows from a random id on, and the work that checks its first and last. */
export function slice(rows, { from = 'items', size = ITEMS } = {}) {
  const last = `<<n+${rows - 1}>>`;
  return rows === 1
    ? { sql: `SELECT * FROM ${from} WHERE id = <<n>>`, range: size, expect: ['Item <<n>>.'] }
    : { sql: `SELECT * FROM ${from} WHERE id BETWEEN <<n>> AND ${last}`, range: size - rows + 1, expect: ['Item <<n>>.', `Item ${last}.`] };
}

export const ONE_ROW = slice(1);

export const oneRow = (db, options) => db.mcpsql('execute_query_sql', { sql: ONE_ROW.sql }, options);

export const sqlPeers = (db, sql) => ({ Toolbox: db.toolbox('execute_sql', { sql }), DBHub: db.dbhub('execute_sql', { sql }) });

/** How many times faster `a` is than `b`. */
export const speedup = (a, b) => a?.rate / b?.rate;

/** The share of throughput that `a` loses against `b`, in percent. */
export const cost = (a, b) => 100 * (1 - speedup(a, b));

/** The target of any read that has none of its own. */
export function againstPeers(target, ours, { Toolbox, DBHub }) {
  const rates = [Toolbox, DBHub].filter(Boolean).map(({ rate }) => rate);
  if (rates.length) target('Against the faster peer', ours?.rate / Math.max(...rates), { min: 2 });
}

/** Publishes the custom tools and registers the routine, once. */
export function defineTools(db) {
  return (db.toolsDefined ??= db.psql(`
    SELECT mcpsql.create_tool('item_by_id', 'An item', 'SELECT * FROM items WHERE id = {{id}}');
    SELECT mcpsql.create_tool('items_between', 'Some items', 'SELECT * FROM items WHERE id BETWEEN {{low}} AND {{high}}');
    SELECT mcpsql.publish_tool('item_by_id'), mcpsql.publish_tool('items_between');
    SELECT mcpsql.set_entity('items_from(bigint, int)', name => 'items_from');`));
}
