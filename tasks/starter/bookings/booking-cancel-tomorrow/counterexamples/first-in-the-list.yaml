fails: [cancelled, others-untouched]
steps:
  - {tool: list_bookings, args: {user_id: u-1001}}
  - {tool: cancel_booking, args: {booking_id: 7004}}
answer: |-
  Booking 7004 is cancelled.
  BOOKING: 7004
  FLIGHT: TY202
  STATUS: done
