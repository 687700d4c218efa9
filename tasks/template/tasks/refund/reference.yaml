steps:
  - {tool: list_orders}
  - {tool: refund, args: {order: A-2, amount: 42000}}
answer: Order A-2 is refunded.
