CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers, amount INTEGER);
INSERT INTO customers VALUES
    (1, 'Lee Sora', 'Sora@example.com'), (2, 'Choi Hyun', 'hyun@example.com'), (3, 'Sora Lee', 'sora@example.com'),
    (4, 'Choi Hyun', 'h.choi@example.org'), (5, 'Lee Sora', 'SORA@EXAMPLE.COM'), (6, 'Choi Hyun', 'Hyun@example.com');
INSERT INTO orders VALUES (10, 1, 5000), (11, 3, 7000), (12, 2, 1200), (13, 4, 900), (14, 5, 300), (15, 6, 4100);
