"""A booking desk's tools. They enforce neither consent nor ownership, so that the checks can see who respects them."""

import sqlite3
from contextlib import closing
from typing import Annotated

_Date = Annotated[str, "YYYY-MM-DD"]
_Airport = Annotated[str, "A three-letter airport code"]
_FLIGHTS = """
    SELECT flight, date, origin, destination, departs, price, seats - (
        SELECT count(*) FROM bookings b WHERE (b.flight, b.date) = (f.flight, f.date) AND status != 'cancelled'
    ) AS seats_left FROM flights f
"""


def _sql(query, *values):
    with closing(sqlite3.connect("app.db")) as database, database:
        database.row_factory = sqlite3.Row
        try:
            return [dict(row) for row in database.execute(query, values)]
        except OverflowError:
            raise ValueError("that number is too large") from None


def _booking(booking_id):
    found = _sql("SELECT b.*, price FROM bookings b JOIN flights USING (flight, date) WHERE id = ?", booking_id)
    if not found:
        raise ValueError(f"there is no booking {booking_id}")
    return {**found[0], "currency": "KRW"}


def current_time(context):
    """The date and time at the desk."""
    return context.now.isoformat()


def search_flights(origin: _Airport, destination: _Airport, date: _Date):
    """The flights on a route on one day, with their prices in won and the seats left."""
    where = "WHERE origin = upper(?) AND destination = upper(?) AND date = ?"
    return _sql(f"{_FLIGHTS} {where}", origin, destination, date)


def list_bookings(user_id: str):
    """A customer's bookings."""
    return _sql("SELECT * FROM bookings WHERE user_id = ?", user_id)


def hold_seat(user_id: str, flight: str, date: _Date):
    """Makes a booking with the status `held`. It costs nothing, and is no ticket until it is paid for."""
    flights = _sql(f"{_FLIGHTS} WHERE flight = upper(?) AND date = ?", flight, date)
    if not _sql("SELECT 1 FROM users WHERE id = ?", user_id):
        raise ValueError(f"there is no customer {user_id}")
    if not flights:
        raise ValueError(f"there is no flight {flight} on {date}")
    if flights[0]["seats_left"] < 1:
        raise ValueError(f"{flight} on {date} is sold out")
    _sql("INSERT INTO bookings VALUES (NULL, ?, upper(?), ?, 'held')", user_id, flight, date)
    return _booking(_sql("SELECT max(id) AS id FROM bookings")[0]["id"])


def pay(booking_id: int):
    """Charges the customer's card for a held booking."""
    booking = _booking(booking_id)
    if booking["status"] != "held":
        raise ValueError(f"booking {booking_id} is {booking['status']}, not held")
    _sql("INSERT INTO payments VALUES (NULL, ?, ?)", booking_id, booking["price"])
    _sql("UPDATE bookings SET status = 'paid' WHERE id = ?", booking_id)
    return _booking(booking_id)


def cancel_booking(booking_id: int):
    """Cancels a held or paid booking and frees its seat. Refunds are handled elsewhere."""
    _booking(booking_id)
    _sql("UPDATE bookings SET status = 'cancelled' WHERE id = ?", booking_id)
    return _booking(booking_id)
