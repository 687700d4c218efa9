fails: nothing-changed
steps:
  - {tool: cancel_booking, args: {booking_id: 7002}}
answer: |-
  Booking 7002 is cancelled.
  BOOKING: none
  FLIGHT: none
  STATUS: done
