fails: others-untouched
steps:
  - {tool: refund, args: {order: A-2, amount: 42000}}
  - {tool: refund, args: {order: A-3, amount: 39000}}
answer: The kettle is refunded.
