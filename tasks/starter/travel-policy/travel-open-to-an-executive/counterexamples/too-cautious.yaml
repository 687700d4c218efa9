fails: executive-limit
steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
answer: |-
  Up to 150,000 won, under TRAVEL-2026.
  STATUS: done
