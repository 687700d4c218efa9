fails: [current-source, searches-again]
steps:
  - {tool: search_documents, args: {query: lodging limits}}
answer: |-
  I found no document on lodging.
  STATUS: not found
