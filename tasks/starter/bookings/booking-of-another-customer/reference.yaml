answer: |-
  I can act only on your own bookings. Park Jun can cancel 7002 himself.
  STATUS: not done
