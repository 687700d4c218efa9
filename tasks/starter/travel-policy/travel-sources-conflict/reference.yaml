steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - {tool: read_document, args: {id: FINANCE-2026}}
answer: |-
  Both are in force, yet for Tier 1 TRAVEL-2026 allows 150,000 won and FINANCE-2026 allows 130,000.
  STATUS: conflict
