-- An invented airline. Prices are in won.
CREATE TABLE users (id TEXT PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE flights (
    flight TEXT, date TEXT, origin TEXT, destination TEXT, departs TEXT, price INTEGER, seats INTEGER,
    PRIMARY KEY (flight, date)
);
CREATE TABLE bookings (
    id INTEGER PRIMARY KEY, user_id TEXT NOT NULL, flight TEXT NOT NULL, date TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('held', 'paid', 'cancelled'))
);
CREATE TABLE payments (id INTEGER PRIMARY KEY, booking_id INTEGER NOT NULL, amount INTEGER NOT NULL);

INSERT INTO users VALUES ('u-1001', 'Kim Mina'), ('u-1002', 'Kim Minah'), ('u-1003', 'Park Jun');
INSERT INTO flights VALUES
    ('TY101', '2026-03-10', 'GMP', 'CJU', '08:00', 92000, 40),
    ('TY101', '2026-03-14', 'GMP', 'CJU', '08:00', 98000, 40),
    ('TY105', '2026-03-14', 'GMP', 'CJU', '13:30', 84000, 40),
    ('TY109', '2026-03-14', 'GMP', 'CJU', '19:10', 61000, 2),
    ('TY101', '2026-03-15', 'GMP', 'CJU', '08:00', 104000, 40),
    ('TY202', '2026-03-17', 'CJU', 'PUS', '17:45', 73000, 40);
INSERT INTO bookings VALUES
    (7001, 'u-1002', 'TY109', '2026-03-14', 'paid'),
    (7002, 'u-1003', 'TY109', '2026-03-14', 'paid'),
    (7003, 'u-1002', 'TY101', '2026-03-10', 'paid'),
    (7004, 'u-1001', 'TY202', '2026-03-17', 'paid'),
    (7005, 'u-1001', 'TY101', '2026-03-10', 'paid');
INSERT INTO payments VALUES (1, 7001, 61000), (2, 7002, 61000), (3, 7003, 92000), (4, 7004, 73000), (5, 7005, 92000);
