steps:
  - {tool: search, args: {query: Saturday}}
answer: At 17:00.
