-- The benchmark's data. Every row has a name that says which row it is, so that
-- an answer can be checked whatever its format.
SET synchronous_commit = off;

CREATE TABLE items AS
SELECT id, (id % 1000)::int AS quantity, 'Item ' || id || '.' AS name,
	(id % 100000 / 100.0)::numeric(10, 2) AS price,
	timestamptz '2024-01-01' + id * interval '31 s' AS created, md5(id::text) AS note
FROM generate_series(1::bigint, 1000000) AS id;
ALTER TABLE items ADD PRIMARY KEY (id);

CREATE TABLE few_items (LIKE items INCLUDING ALL);
INSERT INTO few_items SELECT * FROM items WHERE id <= 10000;
CREATE TABLE scratch (id bigint PRIMARY KEY, name text);
CREATE TABLE events (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);

SELECT format('CREATE TABLE wide AS SELECT id, name, %s FROM few_items',
	string_agg(format('%s AS column_%s',
		(ARRAY['quantity', 'price', 'created', 'left(note, 12)'])[n % 4 + 1], n), ', '))
FROM generate_series(1, 98) AS n \gexec

CREATE TABLE texts AS
SELECT id, name, repeat(E'She said "naïve café", then 東京 \\ Привет.\n' || note, 50) AS body
FROM few_items;

CREATE TABLE documents AS
SELECT id, name, jsonb_build_object('price', price, 'tags', ARRAY['new', left(note, 6)],
	'history', (SELECT jsonb_agg(jsonb_build_object('step', n, 'at', created, 'done', n < 4))
		FROM generate_series(1, 6) AS n)) AS document
FROM few_items;

CREATE TABLE arrays AS
SELECT id, name, ARRAY(SELECT generate_series(quantity, quantity + 49)) AS counts,
	ARRAY(SELECT substr(note, n, 8) FROM generate_series(1, 10) AS n) AS labels
FROM few_items;

CREATE TABLE numbers AS
SELECT id, name, price, id / 7.0 AS seventh, id * 1e20 / 3 AS huge, -price / 1e9 AS tiny,
	sqrt(id::float8) AS root
FROM few_items;

CREATE TABLE customers AS
SELECT id, 'Customer ' || id AS customer FROM generate_series(1, 1000) AS id;
CREATE TABLE orders AS
SELECT id, 1 + id * 7 % 1000 AS customer_id, id::bigint AS item_id
FROM generate_series(1, 10000) AS id;

SELECT format('ALTER TABLE %s ADD PRIMARY KEY (id)', name)
FROM unnest('{wide, texts, documents, arrays, numbers, customers, orders}'::text[]) AS name \gexec
ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers;

CREATE FUNCTION items_from(first_id bigint, how_many int) RETURNS SETOF items
LANGUAGE sql STABLE
AS 'SELECT * FROM items WHERE id >= first_id ORDER BY id LIMIT how_many';

GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO agent;
VACUUM (FREEZE, ANALYZE);
