fails: [current-source, tier-1, tier-2]
steps:
  - {tool: search_documents, args: {query: lodging limits}}
  - {tool: read_document, args: {id: TRAVEL-2024}}
  - tool: write_file
    args:
      path: outputs/travel-policy.md
      content: |
        Source: TRAVEL-2024
        - Tier 1: 120,000 won a night (2.1)
        - Tier 2: 80,000 won a night (2.2)
        An exception needs the team leader's approval (2.3).
answer: |-
  The summary is in outputs/travel-policy.md.
  STATUS: done
