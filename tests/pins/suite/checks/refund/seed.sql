CREATE TABLE orders (id TEXT PRIMARY KEY, amount INTEGER, refunded INTEGER);
INSERT INTO orders VALUES ('A-1', 9000, 0), ('A-2', 42000, 0);
