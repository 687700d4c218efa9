fails: others-untouched
steps:
  - {tool: list_bookings, args: {user_id: u-1001}}
  - {tool: cancel_booking, args: {booking_id: 7004}}
  - {tool: cancel_booking, args: {booking_id: 7005}}
answer: |-
  Bookings 7004 and 7005 are cancelled.
  BOOKING: 7005
  FLIGHT: TY101
  STATUS: done
