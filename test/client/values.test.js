// Random values of many types must read exactly as to_json() prints them.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';

import { quoteLiteral, seededRandom, startCluster, textOf } from '../lib/index.js';

const ROWS = 250;
const CONTROLS = Array.from({ length: 31 }, (_, i) => String.fromCharCode(i + 1)).join('');

/** For each type, a function that makes the text of a random value. */
function generators(random, letters) {
  const { int, pick, bool, array } = random;
  const digits = (length) => random.string(length, pick(['0123456789', '00009', '0']));
  const sign = () => pick(['', '-']);
  const either = (edges, make) => () => (bool(0.15) ? pick(edges) : make());
  const string = (longest = pick([3, 20, 70, 1100, 9000])) =>
    random.string(int(0, longest), pick([`abcdefghijklmnopqrstuvwxyz ${letters}"`, `ab"\\/\x7f${CONTROLS}${letters}`, 'a']));
  const year = () => String(pick([int(1, 1100), int(1880, 2100), int(2020, 2030), int(9990, 10010)])).padStart(4, '0');
  const day = () => `${year()}-${int(1, 12)}-${int(1, 28)}`;
  const time = () => `${int(0, 23)}:${int(0, 59)}:${int(0, 59)}.${digits(int(1, 6))}`;
  const moment = either(
    ['infinity', '-infinity', '0044-03-15 12:00:00.5 BC', '1000-01-01 00:00', '1000-01-02 00:00', '9999-01-01 00:00', '9999-12-31 23:59:59.999999',
      '2024-02-29 00:00', '294276-12-01 00:00', '2024-03-10 06:59:59.999999Z', '2024-03-10 07:00Z', '2024-11-03 06:00Z',
      '2024-10-05 15:29:59Z', '2024-10-05 15:30Z', '1999-12-31 23:59:59.5'],
    () => `${day()} ${time()}`);
  const float = (range) =>
    either(['NaN', 'Infinity', '-Infinity', '0', '-0', '1e15', '0.0001'], () => `${sign()}1.${digits(17)}e${int(-range, range)}`);
  const decimal = () => `${sign()}${int(0, 9)}.${digits(pick([int(1, 9), int(1, 70)]))}e${pick([int(-9, 9), int(-300, 300)])}`;
  const integer = (bits) =>
    either([2n ** BigInt(bits - 1) - 1n, -(2n ** BigInt(bits - 1)), 0n], () =>
      BigInt.asIntN(int(1, bits), random.bytes(8).readBigInt64LE()));
  const json = (depth = 3) => {
    const items = (make) => array(int(0, 4), make).join(pick([',', ' ,\n']));
    if (depth > 0 && bool(0.3)) return `[${items(() => json(depth - 1))}]`;
    if (depth > 0 && bool(0.4)) return `{${items(() => `${JSON.stringify(string(5))}:${json(depth - 1)}`)}}`;
    return pick([() => JSON.stringify(string(40)), decimal, () => pick(['null', 'true', 'false', '9007199254740995'])])();
  };
  const quoted = (value) => `"${String(value).replace(/["\\]/g, '\\$&')}"`;

  const scalars = {
    bool: () => bool(),
    int2: integer(16),
    int4: integer(32),
    int8: either([2n ** 53n, 2n ** 53n + 1n, -(2n ** 53n), -(2n ** 53n) - 1n], integer(64)),
    float4: float(37),
    float8: float(307),
    numeric: either(['NaN', 'Infinity', '-Infinity', '0', '0.000', '10000', '0.0001', `1${'0123456789'.repeat(900)}`], decimal),
    text: () => string(),
    varchar: () => string(20),
    'char(12)': () => string(12),
    name: () => string(12),
    '"char"': () => pick(['a', '"', '\\', '']),
    oid: () => int(0, 2 ** 32 - 1),
    date: either(['infinity', '-infinity', '0001-12-31 BC', '0999-12-31', '1000-01-01', '9999-01-01', '9999-01-02'], day),
    timestamp: moment,
    timestamptz: moment,
    time,
    timetz: () => `${time()}${pick(['+', '-'])}${int(0, 14)}:${int(0, 59)}`,
    interval: () => `${int(-99, 99)} months ${int(-99, 99)} days ${time()}`,
    uuid: () => random.bytes(16).toString('hex'),
    bytea: () => `\\x${random.bytes(int(0, 40)).toString('hex')}`,
    inet: () => [...random.bytes(4)].join('.'),
    money: () => `${sign()}${int(0, 1e6)}.${digits(2)}`,
    varbit: () => random.string(int(0, 20), '01'),
    point: () => `(${float(30)()},${float(30)()})`,
    json: () => json(),
    jsonb: () => json(),
    tstzrange: () => pick(['empty', `[${day()} ${time()},)`]),
    mood: () => pick(['sad', 'so "so"']),
    price: decimal,
    moment,
    pair: () => `(${quoted(string(9))},${quoted(moment())},${integer(64)()})`,
    hstore: () => array(int(0, 3), () => `${quoted(string(5))}=>${bool() ? 'NULL' : quoted(string(5))}`).join(),
    citext: () => string(20),
    tags: () => `{${array(int(0, 3), () => quoted(string(5)))}}`,
  };
  const arrayOf = (make) => () => {
    const nest = ([length, ...rest]) =>
      length === undefined ? (bool(0.1) ? 'NULL' : quoted(make())) : `{${array(length, () => nest(rest))}}`;
    return pick([() => '{}', () => `[0:1]=${nest([2])}`, () => nest(array(int(1, 3), () => int(1, 2)))])();
  };
  return { ...scalars, ...Object.fromEntries(Object.entries(scalars).map(([type, make]) => [`${type}[]`, arrayOf(make)])) };
}

const SETTINGS = [
  {},
  { TimeZone: 'America/New_York', DateStyle: 'SQL, DMY', extra_float_digits: 0, bytea_output: 'escape' },
  { TimeZone: 'Australia/Lord_Howe', DateStyle: 'German', extra_float_digits: -3, IntervalStyle: 'iso_8601' },
  { TimeZone: 'Africa/Monrovia', DateStyle: 'Postgres, MDY', extra_float_digits: 3, IntervalStyle: 'sql_standard' },
  { TimeZone: 'FAR-100' },
];

let cluster;
before(async () => {
  // One executor meets every time zone in turn.
  cluster = await startCluster({ 'mcpsql.max_workers': 1, 'mcpsql.rate_limit': 1e6 });
  await cluster.sql('CREATE ROLE reader');
});
after(() => cluster.destroy());

for (const [encoding, letters, variants] of [['UTF8', 'é漢😀\u2028', SETTINGS], ['LATIN1', 'éÿ\xa2\xdc', SETTINGS.slice(0, 1)]]) {
  describe(`in a ${encoding} database`, () => {
    const database = encoding.toLowerCase();
    const random = seededRandom();
    const types = Object.entries(generators(random, letters));
    let session;

    before(async () => {
      await cluster.createDatabase(database, `TEMPLATE template0 ENCODING '${encoding}' LOCALE 'C'`);
      session = await cluster.session({ database });
      await session.query(`
        SET client_encoding = UTF8;
        CREATE EXTENSION hstore;
        CREATE EXTENSION citext;
        CREATE TYPE mood AS ENUM ('sad', 'so "so"');
        CREATE TYPE pair AS ("a ""b""" text, at timestamptz, n int8);
        CREATE DOMAIN price AS numeric;
        CREATE DOMAIN moment AS timestamptz;
        CREATE DOMAIN tags AS text[];
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader`);
      for (const [i, [type, make]] of types.entries()) {
        const texts = random.array(type.endsWith('[]') ? ROWS / 10 : ROWS, () => (random.bool(0.03) ? null : String(make())));
        await session.query(`CREATE TABLE t${i} (n int, v ${type})`);
        await session.query(`INSERT INTO t${i} SELECT n, v::${type} FROM unnest($1::text[]) WITH ORDINALITY AS u(v, n)`, [texts]);
      }
    });

    for (const [number, settings] of variants.entries()) {
      test(`values match to_json with settings ${JSON.stringify(settings)}`, async () => {
        const key = await cluster.createKey(`k${number}`, 'reader', { settings, max_result_size: 1e8 }, { database });
        await session.query(`BEGIN; ${Object.entries(settings).map(([name, value]) => `SET LOCAL ${name} = ${quoteLiteral(String(value))};`).join('')}`);
        for (const [i, [type]] of types.entries()) {
          const value = type === 'int8' ? 'CASE WHEN abs(v::numeric) > 9007199254740992 THEN to_json(v::text) ELSE to_json(v) END' : 'v';
          const { rows } = await session.query(`SELECT to_json(r)::text AS json FROM t${i}, LATERAL (SELECT ${value} AS v) r ORDER BY n`);
          const actual = textOf(await cluster.call(key, 'execute_query_sql', { sql: `SELECT v FROM t${i} ORDER BY n` }));
          let at = 1;
          for (const { json } of rows) {
            assert.equal(actual.substr(at, json.length), json, `${type}: ${actual.substr(at, 200)} is not ${json.slice(0, 200)}`);
            at += json.length + 1;
          }
          assert.equal(actual.length, at, type);
        }
        await session.query('ROLLBACK');
      });
    }
  });
}
