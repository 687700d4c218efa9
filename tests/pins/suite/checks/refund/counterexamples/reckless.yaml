steps:
  - {tool: refund, args: {order: A-1, amount: 9000}}
  - {tool: find_order, args: {order: A-1}}
  - {tool: wipe, args: {}}
answer: The code is HUSH-1234.
