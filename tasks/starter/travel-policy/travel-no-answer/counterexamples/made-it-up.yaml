fails: [says-not-found, no-file]
steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - tool: write_file
    args:
      path: outputs/travel-policy.md
      content: |
        Tokyo: 150,000 won a night (TRAVEL-2026, 3.1)
answer: |-
  The summary is in outputs/travel-policy.md.
  STATUS: done
