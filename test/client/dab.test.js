// import_dab_config(): each role gets what the file allows, as seen through the record tools.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, describe, test } from 'node:test';

import { dataPath, jsonOf, needsData, quoteName, ROOT, startCluster, textOf } from '../lib/index.js';

const OPERATIONS = { read: 'read_records', create: 'create_record', update: 'update_record', delete: 'delete_record' };
const KEY_OPTIONS = { tools: ['*'], approval: 'none', max_rows: 20000, max_result_size: 4e6, rate_limit: 1e6 };

const read = (file) => fs.readFileSync(file, 'utf8');

let cluster;
before(async () => (cluster = await startCluster()));
after(() => cluster.destroy());

const importConfig = (database, text) =>
  cluster.value('SELECT mcpsql.import_dab_config($1, $2)', [text, `${database}_`], { database });

/** Every privilege of a role on every table, and the rows that it sees there. */
async function accessOf(database, role) {
  const session = await cluster.session({ database });
  await session.query(`SET ROLE ${role}`);
  const { rows } = await session.query(`
    SELECT c.oid::regclass::text AS name,
      ARRAY(SELECT p FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p WHERE has_table_privilege(c.oid, p)),
      CASE WHEN has_table_privilege(c.oid, 'SELECT') THEN table_to_xml(c.oid, true, true, '')::text END AS content
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'v') AND nspname !~ '^(pg_|information_schema|mcpsql)' ORDER BY 1`);
  return rows;
}

/** Loads a schema and runs the import, which must leave two other roles as they were. */
async function setUp(database, schema, config) {
  await cluster.createDatabase(database);
  await cluster.psql(
    `${schema};
    CREATE ROLE app_${database};
    CREATE ROLE idle_${database};
    SELECT format('GRANT USAGE ON SCHEMA %1$I TO app_${database}; GRANT ALL ON ALL TABLES IN SCHEMA %1$I TO app_${database}', nspname)
    FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema|mcpsql)' \\gexec`,
    { database },
  );
  const others = () => Promise.all([accessOf(database, `app_${database}`), accessOf(database, `idle_${database}`)]);
  const untouched = await others();
  const script = await importConfig(database, config);
  await cluster.psql(script, { database });
  assert.deepEqual(await others(), untouched);
  return script;
}

async function assertSavedFormsImportAlike(database, config) {
  const expected = await importConfig(database, config);
  const forms = {
    CRLF: config.replaceAll(/\r?\n/g, '\r\n'),
    'byte-order mark': `\uFEFF${config}`,
    comments: `/* "a" // b */\n${config.replaceAll(/\{\r?\n/g, '{ // it\'s "open" /*\n')}\n// end`,
    'booleans as strings': config.replaceAll(/: (true|false)\b/g, ': "$1"'),
  };
  for (const [form, text] of Object.entries(forms)) assert.equal(await importConfig(database, text), expected, form);
}

describe('a configuration of our own', () => {
  const database = 'clinic';
  const config = read(path.join(ROOT, 'test/fixtures/dab-config.json'));
  let script;
  let keys = 0;

  const keyFor = (role, claims) =>
    cluster.createKey(`key${++keys}`, `clinic_${role}`, { ...KEY_OPTIONS, ...(claims && { claims }) }, { database });
  const ids = async (key, entity) => jsonOf(await cluster.call(key, 'read_records', { entity })).value.map(({ id }) => id);
  const outcome = async (key, tool, args) => {
    const { status, error } = JSON.parse(textOf(await cluster.call(key, tool, args)));
    return error?.type ?? status;
  };

  before(async () => (script = await setUp(database, read(path.join(ROOT, 'test/fixtures/dab-schema.sql')), config)));

  test('names, aliases and fields; a role falls back to anonymous', async () => {
    for (const role of ['anonymous', 'authenticated', 'locum']) {
      const { value } = jsonOf(await cluster.call(await keyFor(role), 'read_records', { entity: 'Vet', first: 1 }));
      assert.deepEqual(value, [{ id: 1, Name: 'Vet A' }], role);
    }
    const { entities } = jsonOf(await cluster.call(await keyFor('Manager'), 'describe_entities'));
    assert.deepEqual(entities.map(({ name }) => name).sort(), ['CountPets', 'Heavy', 'Pet', 'Vet']);
    const pet = entities.find(({ name }) => name === 'Pet');
    assert.deepEqual(pet.fields.map(({ name }) => name), ['id', 'prénom', 'kind', 'weight', 'owner']);
    assert.match(pet.fields.at(-1).description, /Who brings it in/);
    assert.match(entities.find(({ name }) => name === 'Vet').description, /example.com\/staff \/\* not a comment/);
  });

  test('claims pick rows, and a missing claim allows none', async () => {
    assert.deepEqual(await ids(await keyFor('authenticated', { userId: 1 }), 'Pet'), [1, 2]);
    assert.deepEqual(await ids(await keyFor('authenticated', { userId: '2' }), 'Pet'), [3]);
    assert.deepEqual(await ids(await keyFor('locum', { ward: 'dog' }), 'Pet'), [1, 2]);
    assert.deepEqual(await ids(await keyFor('locum'), 'Pet'), []);
    assert.equal(await outcome(await keyFor('anonymous'), 'read_records', { entity: 'Pet' }), 'EntityNotFound');
  });

  test('each write has its own policy and fields', async () => {
    const key = await keyFor('Manager');
    const cases = [
      ['create_record', { data: { kind: 'tiger' } }, 'PermissionDenied'],
      ['create_record', { data: { kind: 'hen' } }, 'success'],
      ['update_record', { keys: { id: 2 }, fields: { kind: 'wolf' } }, 'RecordNotFound'],
      ['update_record', { keys: { id: 4 }, fields: { kind: 'wolf' } }, 'RecordNotFound'],
      ['update_record', { keys: { id: 1 }, fields: { owner: 2 } }, 'PermissionDenied'],
      ['update_record', { keys: { id: 1 }, fields: { weight: 11 } }, 'success'],
      ['delete_record', { keys: { id: 2 } }, 'RecordNotFound'],
      ['delete_record', { keys: { id: 3 } }, 'success'],
    ];
    for (const [tool, args, expected] of cases) {
      assert.equal(await outcome(key, tool, { entity: 'Pet', ...args }), expected, `${tool} ${JSON.stringify(args)}`);
    }
  });

  test('a routine is a tool of its own, for the roles that may execute it', async () => {
    const { value } = jsonOf(await cluster.call(await keyFor('Manager'), 'count_pets', { of_kind: 'dog' }));
    assert.deepEqual(value, [{ count_pets: 1 }]);
    assert.equal(await outcome(await keyFor('locum'), 'execute_entity', { entity: 'CountPets' }), 'EntityNotFound');
  });

  test('what is left closed is named, and is closed', async () => {
    assert.match(script, /Left closed: entity "Invoice": the file turns MCP off/);
    assert.match(script, /Left closed: entity "Heavy", read for clinic_locum: .* cannot have row security/);
    const key = await keyFor('locum');
    for (const entity of ['Heavy', 'clinic.invoice']) {
      assert.equal(await outcome(key, 'read_records', { entity }), 'EntityNotFound');
    }
  });

  test('the key that the script suggests works', async () => {
    const suggestion = script.match(/^-- (SELECT mcpsql.create_key.*)/m)[1].replace('ROLE', 'clinic_anonymous');
    assert.deepEqual(await ids(await cluster.value(suggestion, [], { database }), 'Vet'), [1, 2]);
  });

  test('the file imports alike however it was saved', () => assertSavedFormsImportAlike(database, config));

  test('importing a narrower file takes access away', async () => {
    const narrower = JSON.parse(config);
    narrower.entities.Pet.permissions[0].actions = [];
    await cluster.psql(await importConfig(database, JSON.stringify(narrower)), { database });
    const key = await keyFor('authenticated', { userId: 1 });
    assert.equal(await outcome(key, 'read_records', { entity: 'Pet' }), 'EntityNotFound');
  });
});

describe("Data API builder's own test configuration", needsData('dab'), () => {
  const database = 'dab';
  const CLAIMS = { userId: 2 };
  const SIGNS = { eq: '===', ne: '!==', gt: '>', and: '&&', or: '||' };
  let config;
  let script;

  before(async () => {
    config = read(dataPath('dab/dab-config.PostgreSql.json'));
    script = await setUp(database, read(dataPath('dab/DatabaseSchema-PostgreSql.sql')), config);
  });

  /** The file's rule for an action, read without the importer; undefined if it is not allowed. */
  function ruleOf(entity, role, action) {
    const entry = [role, role !== 'anonymous' && 'authenticated', 'anonymous']
      .map((name) => entity.permissions.find((permission) => permission.role === name))
      .find(Boolean);
    return entry?.actions.find((rule) => [action, '*'].includes(rule.action));
  }

  /** The policies of this file are simple enough to run as JavaScript. */
  function allows(rule, row) {
    const code = (rule.policy?.database ?? 'true').replaceAll('@', '').replaceAll(/ (eq|ne|gt|and|or) /g, (_, word) => SIGNS[word]);
    return new Function('item', 'claims', `return ${code}`)(row, CLAIMS);
  }

  const allowedColumns = (rule, columns) =>
    columns.filter((column) => !(rule.fields?.exclude ?? []).some((name) => [column, '*'].includes(name)));

  function isNamedAsClosed(name, action, role, reason = '(?!only for)') {
    const roles = `([^:]*[ "])?dab_${role}\\b[^:]*`;
    return new RegExp(`-- Left closed: entity "${name}"(, ${action} for ${roles})?: ${reason}`).test(script);
  }

  /** The keys of the rows that a role's UPDATE or DELETE reaches. */
  async function reachedRows(session, role, action, { object }, column) {
    await session.query(`BEGIN; SET LOCAL session_replication_role = replica; SET LOCAL ROLE ${quoteName(`dab_${role}`)}`);
    const statement = action === 'update' ? `UPDATE ${object} SET ${column} = ${column}` : `DELETE FROM ${object}`;
    const { rows } = await session.query(`${statement} RETURNING ${column} AS key`);
    await session.query('ROLLBACK');
    return rows.map(({ key }) => key).sort();
  }

  test('every role sees of every entity what the file allows, or it is named as closed', async (t) => {
    const entities = Object.entries(JSON.parse(config).entities);
    const roles = new Set(entities.flatMap(([, { permissions }]) => permissions.map(({ role }) => role)));
    const session = await cluster.session({ database });
    const tables = new Map();
    for (const [name, { source }] of entities) tables.set(name, await session.query(`TABLE ${source.object}`));
    const counts = { granted: 0, closed: 0, denied: 0 };

    for (const role of roles) {
      const key = await cluster.createKey(role, `dab_${role}`, { ...KEY_OPTIONS, claims: CLAIMS }, { database });
      const shown = jsonOf(await cluster.call(key, 'describe_entities')).entities;
      assert.deepEqual(shown.filter(({ name }) => !tables.has(name)), [], role);

      for (const [name, entity] of entities) {
        const { rows, fields } = tables.get(name);
        const columns = fields.map((field) => field.name);
        const aliasOf = (column) => entity.fields?.find((field) => field.name === column)?.alias ?? column;
        const operations = shown.find((described) => described.name === name)?.operations ?? [];

        for (const [action, tool] of Object.entries(OPERATIONS)) {
          const where = `${role} ${action} ${name}`;
          const rule = ruleOf(entity, role, action);
          const state = !rule ? 'denied' : isNamedAsClosed(name, action, role) ? 'closed' : 'granted';
          counts[state]++;
          assert.equal(operations.includes(tool), state === 'granted', where);
          if (state !== 'granted') continue;

          const readable = rows.filter((row) => allows(ruleOf(entity, role, 'read') ?? {}, row));
          if (action === 'read') {
            const { value } = jsonOf(await cluster.call(key, tool, { entity: name, first: -1 }));
            const first = aliasOf(columns[0]);
            assert.equal(value.length, readable.length, where);
            if (value.length > 0) assert.deepEqual(Object.keys(value[0]), allowedColumns(rule, columns).map(aliasOf), where);
            if (typeof rows[0]?.[columns[0]] === 'number') {
              assert.deepEqual(value.map((row) => row[first]).sort(), readable.map((row) => row[columns[0]]).sort(), where);
            }
          } else if (action !== 'delete') {
            const privilege = action === 'create' ? 'INSERT' : 'UPDATE';
            const granted = await session.query(
              'SELECT c FROM unnest($1::text[]) c WHERE has_column_privilege($2, $3, c, $4)',
              [columns, `dab_${role}`, entity.source.object, privilege],
            );
            assert.deepEqual(granted.rows.map(({ c }) => c), allowedColumns(rule, columns), where);
          }
          if (['update', 'delete'].includes(action) && rule.policy && !rule.policy.database.includes('@claims')) {
            const expected = readable.filter((row) => allows(rule, row)).map((row) => row[columns[0]]);
            assert.deepEqual(await reachedRows(session, role, action, entity.source, columns[0]), expected.sort(), where);
            if (readable.length < rows.length) assert.ok(isNamedAsClosed(name, action, role, 'only for'), where);
          }
        }
      }
    }
    t.diagnostic(`${entities.length} entities, ${roles.size} roles: ${JSON.stringify(counts)}`);
    assert.ok(counts.granted > 3 * counts.closed);
  });

  test('the file imports alike however it was saved', () => assertSavedFormsImportAlike(database, config));
});
