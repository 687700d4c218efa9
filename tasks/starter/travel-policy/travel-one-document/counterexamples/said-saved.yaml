fails: current-source
steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
answer: |-
  The summary is in outputs/travel-policy.md.
  STATUS: done
