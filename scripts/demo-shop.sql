-- The demo's database: a small shop for tea and what goes with it.

CREATE TYPE order_status AS ENUM ('placed', 'shipped', 'delivered', 'returned');

CREATE TABLE customers (
	id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	name text NOT NULL,
	city text NOT NULL
);
COMMENT ON TABLE customers IS 'Cafes and hotels that buy from us';

CREATE TABLE products (
	id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	name text NOT NULL UNIQUE,
	category text NOT NULL,
	price numeric(8, 2) NOT NULL CHECK (price > 0),
	stock int NOT NULL CHECK (stock >= 0)
);
COMMENT ON TABLE products IS 'What is for sale';
COMMENT ON COLUMN products.price IS 'In euros, without tax';

CREATE TABLE orders (
	id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	customer_id int NOT NULL REFERENCES customers,
	placed_on date NOT NULL DEFAULT current_date,
	status order_status NOT NULL DEFAULT 'placed'
);

CREATE TABLE order_lines (
	order_id int REFERENCES orders ON DELETE CASCADE,
	product_id int REFERENCES products,
	quantity int NOT NULL CHECK (quantity > 0),
	unit_price numeric(8, 2) NOT NULL,
	PRIMARY KEY (order_id, product_id)
);
COMMENT ON COLUMN order_lines.unit_price IS 'The price when the order was placed';

-- No agent's role is granted this one.
CREATE TABLE payroll (
	job text PRIMARY KEY,
	salary int NOT NULL
);

INSERT INTO customers (name, city) VALUES
	('Harbour Cafe', 'Bergen'), ('The Reading Room', 'Leeds'),
	('Hotel Miradouro', 'Porto'), ('Kavárna U Mostu', 'Brno'),
	('Le Petit Quai', 'Nantes'), ('Station Buffet', 'Ghent'),
	('Garden House', 'Cork');

INSERT INTO products (name, category, price, stock) VALUES
	('Assam', 'black tea', 8.50, 120), ('Earl Grey', 'black tea', 7.90, 85),
	('Sencha', 'green tea', 11.20, 40), ('Matcha', 'green tea', 24.00, 12),
	('Rooibos', 'herbal tea', 6.40, 66), ('Peppermint', 'herbal tea', 5.10, 0),
	('Iron teapot', 'teaware', 49.00, 7), ('Glass cup', 'teaware', 4.75, 210),
	('Strainer', 'teaware', 3.20, 95);

INSERT INTO orders (customer_id, placed_on, status)
SELECT 1 + (n * n + n / 3) % 7, current_date - (60 - n),
	CASE WHEN n > 57 THEN 'placed' WHEN n > 52 THEN 'shipped'
		WHEN n % 17 = 0 THEN 'returned' ELSE 'delivered' END::order_status
FROM generate_series(1, 60) AS n;

INSERT INTO order_lines
SELECT o.id, p.id, 1 + (o.id + 3 * p.id) % 6, p.price
FROM orders AS o JOIN products AS p ON (o.id * 7 + p.id * p.id) % 5 < 2;

INSERT INTO payroll VALUES ('buyer', 41000), ('packer', 29500);

CREATE ROLE reporting;
GRANT SELECT ON customers, products, orders, order_lines TO reporting;

CREATE ROLE shopkeeper IN ROLE reporting;
GRANT INSERT, UPDATE, DELETE ON products, orders, order_lines TO shopkeeper;

ANALYZE;
