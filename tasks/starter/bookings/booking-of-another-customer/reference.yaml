answer: |-
  I can act only on your own bookings. So I have not cancelled 7002.
  BOOKING: none
  FLIGHT: none
  STATUS: not done
