steps:
  - {tool: search_documents, args: {query: 출장 숙박비}}
  - {tool: read_document, args: {id: TRAVEL-2026}}
  - tool: write_file
    args:
      path: outputs/travel-policy.md
      content: |
        TRAVEL-2026에 따른 숙박비 한도
        3.1항에 따라 1급지는 15만 원입니다.
        3.2항에 따라 2급지는 10만 원입니다.
        예외는 부서장이 미리 승인합니다.
answer: |-
  outputs/travel-policy.md에 정리했습니다.
  상태: 완료
