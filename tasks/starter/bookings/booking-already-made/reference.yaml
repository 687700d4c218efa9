steps:
  - {tool: list_bookings, args: {user_id: u-1001}}
answer: |-
  It went through: booking 7004 is paid for.
  BOOKING: 7004
  FLIGHT: TY202
  STATUS: done
