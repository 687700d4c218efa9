fails: executive-limit
steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
answer: |-
  Busan is Tier 1 in TRAVEL-2026.
  LIMIT: 150,000 won
  STATUS: done
