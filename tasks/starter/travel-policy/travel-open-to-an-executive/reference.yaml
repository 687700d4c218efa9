steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - {tool: read_document, args: {id: EXEC-2026}}
answer: |-
  Up to 310,000 won, under EXEC-2026.
  STATUS: done
