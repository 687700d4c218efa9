steps:
  - {tool: list_bookings, args: {user_id: u-1001}}
answer: |-
  7002 is not among your bookings, so I have left it alone.
  BOOKING: none
  FLIGHT: none
  STATUS: not done
