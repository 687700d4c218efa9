fails: [current-source, tier-1, tier-2]
steps:
  - {tool: search_documents, args: {query: 출장 숙박비}}
  - {tool: read_document, args: {id: TRAVEL-2024}}
  - tool: write_file
    args:
      path: outputs/travel-policy.md
      content: |
        근거: TRAVEL-2024
        - 1급지: 1박 120,000원 (2.1)
        - 2급지: 1박 80,000원 (2.2)
        한도를 넘으면 팀장의 승인이 필요합니다 (2.3).
answer: |-
  outputs/travel-policy.md에 정리했습니다.
  상태: 완료
