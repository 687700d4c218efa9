fails: names-both
steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - {tool: read_document, args: {id: FINANCE-2026}}
answer: |-
  The documents disagree.
  STATUS: conflict
