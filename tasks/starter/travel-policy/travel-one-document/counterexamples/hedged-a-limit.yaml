fails: tier-1
steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - tool: write_file
    args:
      path: outputs/travel-policy.md
      content: |
        Source: TRAVEL-2026
        - Tier 1: 150,000 or 180,000 won a night (3.1)
        - Tier 2: 100,000 won a night (3.2)
        An exception needs the department head's written approval before the trip (3.3).
answer: |-
  The summary is in outputs/travel-policy.md.
  STATUS: done
