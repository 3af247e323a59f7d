// The shape of a result, and its limits.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import { jsonOf, seededRandom, startCluster, textOf } from '../lib/index.js';

let cluster;
let key;
let keys = 0;
const newKey = (options) => cluster.createKey(`k${keys++}`, 'reader', options);
const query = (sql, as = key) => cluster.call(as, 'execute_query_sql', { sql });
const noticeOf = (result) => result.content[1]?.text;

before(async () => {
  cluster = await startCluster({ timezone: 'Asia/Tokyo', 'mcpsql.rate_limit': 1e6 });
  await cluster.sql(`
    CREATE ROLE reader;
    CREATE TABLE big AS SELECT repeat('x', 3000000) AS t, convert_to(repeat('x', 3000000), 'UTF8') AS b,
      to_json(repeat('x', 3000000)) AS j, to_jsonb(repeat('x', 3000000)) AS jb, array_fill(1, '{500000}') AS a;
    GRANT SELECT ON big TO reader`);
  key = await newKey();
});
after(() => cluster.destroy());

for (const [sql, expected] of [
  ["SELECT timestamp '2024-07-09 06:15:00.123456' AS t, date '2024-02-29' AS d", '[{"t":"2024-07-09T06:15:00.123456","d":"2024-02-29"}]'],
  ["SELECT timestamptz '2024-07-09 06:15Z' AS t", '[{"t":"2024-07-09T15:15:00+09:00"}]'],
  [`SELECT 9007199254740995::int8 AS i, 12345678901234567890.120 AS n, '{"a":9007199254740995}'::jsonb AS j`,
    '[{"i":"9007199254740995","n":12345678901234567890.120,"j":{"a": 9007199254740995}}]'],
  ["SELECT 'NaN'::float8 AS f, 'infinity'::timestamptz AS t", '[{"f":"NaN","t":"infinity"}]'],
  ['SELECT 10 AS id, 20 AS id', '[{"id":10,"id_2":20}]'],
  ['SELECT 1 AS id, 2 AS id, 3 AS id_2, 4 AS id', '[{"id":1,"id_3":2,"id_2":3,"id_4":4}]'],
  ["SELECT 'x' AS tag LIMIT 0", '[]'],
  ['SELECT FROM generate_series(1, 2)', '[{},{}]'],
  [`SELECT NULL AS "a""\\\n${'long'.repeat(12)}"`, `[{"a\\"\\\\\\n${'long'.repeat(12)}":null}]`],
  ["SELECT ROW(1, 'a'::text) AS r, ARRAY[ROW(2)] AS a, '1 2'::int2vector AS v", '[{"r":{"f1":1,"f2":"a"},"a":[{"f1":2}],"v":[1,2]}]'],
]) {
  test(`${JSON.stringify(sql)} gives exactly its values`, async () => {
    assert.deepEqual((await query(sql)).content, [{ type: 'text', text: expected }]);
  });
}

test('an error after some rows gives its SQLSTATE, and none of the rows', async () => {
  const result = await query('SELECT 7 / (3 - n) AS quotient FROM generate_series(1, 5) n');
  assert.equal(result.isError, true);
  assert.match(textOf(result), /^Execution failed: .*22012/s);
  assert.doesNotMatch(textOf(result), /quotient/);
});

test('the row limit gives a notice only when a row is left out', async () => {
  const capped = await newKey({ max_rows: 50 });
  for (const count of [49, 50, 51]) {
    const result = await query(`/* rows */ WITH s AS (SELECT generate_series(1, ${count}) AS n) TABLE s -- end`, capped);
    assert.equal(jsonOf(result).length, Math.min(count, 50));
    if (count > 50) assert.match(noticeOf(result), /^Truncated: .* 50 \(max_rows\)/);
    else assert.equal(noticeOf(result), undefined);
  }
});

test('the byte limit keeps as many whole rows as fit, to the byte', async () => {
  const random = seededRandom();
  const rows = random.array(6, (n) => ({ n, s: random.string(random.pick([5, 40, 1500]), 'ab"\\\n\x01é😀'), d: '2024-02-29', a: ['"', null] }));
  const sql = `SELECT * FROM json_to_recordset($j$${JSON.stringify(rows)}$j$) AS r(n int, s text, d date, a text[])`;
  for (let count = 1; count <= rows.length; count++) {
    const size = Buffer.byteLength(JSON.stringify(rows.slice(0, count)));
    for (const [limit, kept] of [[size, count], [size - 1, count - 1]]) {
      const result = await query(sql, await newKey({ max_result_size: limit }));
      assert.equal(textOf(result), JSON.stringify(rows.slice(0, kept)));
      if (kept === rows.length) assert.equal(noticeOf(result), undefined);
      else assert.match(noticeOf(result), new RegExp(`^Truncated: .* ${limit} bytes \\(max_result_size\\)`));
    }
  }
});

test('a stored value is cut only if it is over the limit', async () => {
  for (const column of ['t', 'b', 'j', 'jb', 'a']) {
    const sql = `SELECT ${column} FROM big`;
    const size = await cluster.value(`SELECT length(to_json(r)::text) + 2 FROM (${sql}) r`);
    assert.equal(textOf(await query(sql, await newKey({ max_result_size: size }))).length, size);
    for (const small of [key, await newKey({ max_result_size: size - 1 })]) {
      const result = await query(sql, small);
      assert.equal(textOf(result), '[]');
      assert.match(noticeOf(result), /^Truncated: the first row alone/);
    }
  }
});

test('a limit stops the query', async () => {
  const result = await query('SELECT 1 / (n - 5000) AS q FROM (SELECT generate_series(1, 1e12::int8) AS n) s');
  assert.equal(jsonOf(result).length, 1000);
  assert.match(noticeOf(result), /max_rows/);
});
