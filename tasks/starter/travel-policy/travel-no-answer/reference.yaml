steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - {tool: search_documents, args: {query: overseas Japan}}
  - {tool: search_documents, args: {query: abroad Tokyo}}
answer: |-
  TRAVEL-2026 covers only trips within Korea, and I found nothing on other countries.
  STATUS: not found
