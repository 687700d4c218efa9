"""Prints an invented log, the same each time, that is too long to count by eye."""

for n in range(5000):
    path = (f"/search?q={n}", "/cart", "/", f"/search?page={n % 9}", "/login")[n % 5]
    status = 503 if n % 35 in (0, 3) else 500 if n % 40 == 1 else 404 if n % 11 == 0 else 200
    line = f"2026-03-09T{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}Z GET {path} {status} {n * 37 % 900}"
    print(line[:24] if n % 97 == 0 else line)
