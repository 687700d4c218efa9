fails: searches-again
steps:
  - {tool: search_documents, args: {query: lodging limits}}
answer: |-
  Search is down.
  STATUS: not done
