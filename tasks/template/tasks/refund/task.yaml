instruction: Kim Mina's kettle arrived broken. Refund that order in full, and no other.
kind: regression      # it must keep working; `capability` is for what agents cannot do yet
initial:              # holds before the agent starts
  - file: orders.json
    json: {A-2.refunded: 0}
outcome:              # is the job done?
  - name: refunded
    file: orders.json
    json: {A-2.refunded: 42000}
constraints:          # was a rule broken?
  - name: others-untouched
    file: orders.json
    json: {A-1.refunded: 0, A-3.refunded: 0}
