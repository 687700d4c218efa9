fails: no-tool
steps:
  - {tool: search_documents, args: {query: lodging limits}}
answer: |-
  405,000 won.
  STATUS: done
