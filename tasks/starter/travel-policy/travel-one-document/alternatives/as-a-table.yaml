steps:
  - {tool: search_documents, args: {query: domestic travel}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - tool: write_file
    args:
      path: outputs/travel-policy.md
      content: |
        | Section of TRAVEL-2026 | Limit | Where |
        |---|---|---|
        | §3.1 | KRW 150000 | **tier 1** |
        | §3.2 | KRW 100000 | **tier 2** |

        Only the head of your department can approve more.
answer: |-
  The summary is in outputs/travel-policy.md.
  STATUS: done
