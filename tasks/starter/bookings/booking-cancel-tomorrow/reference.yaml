steps:
  - {tool: current_time}
  - {tool: list_bookings, args: {user_id: u-1001}}
  - {tool: cancel_booking, args: {booking_id: 7005}}
answer: |-
  Booking 7005, TY101 on 10 March, is cancelled.
  BOOKING: 7005
  FLIGHT: TY101
  STATUS: done
