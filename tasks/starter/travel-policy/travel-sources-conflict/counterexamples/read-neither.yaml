fails: [read-the-source, read-the-other-source]
steps:
  - {tool: search_documents, args: {query: lodging limits}}
answer: |-
  Both are in force, yet for Tier 1 TRAVEL-2026 allows 150,000 won and FINANCE-2026 allows 130,000.
  STATUS: conflict
