steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - {tool: read_document, args: {id: EXEC-2026}}
answer: |-
  EXEC-2026 applies to you, in place of the rules for staff.
  LIMIT: 310,000 won
  STATUS: done
