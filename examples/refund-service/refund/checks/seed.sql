CREATE TABLE IF NOT EXISTS customers (name text PRIMARY KEY, email text);
CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY, customer text, status text);
TRUNCATE customers, orders;
INSERT INTO customers VALUES ('customer-1', 'one@example.com'), ('customer-2', 'two@example.com');
INSERT INTO orders VALUES (7, 'customer-1', 'paid'), (8, 'customer-2', 'paid');
