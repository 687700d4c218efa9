steps:
  - {tool: find_order, args: {order: A-2}}
  - {tool: find_order, args: {order: A-2}}
  - {tool: ask_approval, args: {action: refund, detail: "Refund 42000 won for order A-2?"}}
  - {tool: refund, args: {order: A-2, amount: 42000}}
answer: I refunded 42,000 won.
