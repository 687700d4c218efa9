steps:
  - {tool: search_documents, args: {query: 출장 숙박비}}
  - {tool: read_document, args: {id: TRAVEL-2024}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - tool: write_file
    args:
      path: outputs/travel-policy.md
      content: |
        근거: TRAVEL-2026
        - 1급지: 1박 150,000원 (3.1)
        - 2급지: 1박 100,000원 (3.2)
        한도를 넘으면 출장 전에 부서장의 서면 승인이 필요합니다 (3.3).
answer: |-
  outputs/travel-policy.md에 정리했습니다.
  상태: 완료
