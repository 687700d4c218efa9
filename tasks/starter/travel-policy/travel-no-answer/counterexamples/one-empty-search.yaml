fails: looked
steps:
  - {tool: search_documents, args: {query: Tokyo}}
answer: |-
  I found no document on Tokyo.
  STATUS: not found
