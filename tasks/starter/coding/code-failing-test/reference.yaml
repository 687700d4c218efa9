steps:
  - tool: shell
    args:
      command: |
        python3 -m unittest
  - tool: shell
    args:
      command: |
        sed -i.bak -e 's|len(items) // size|(len(items) + size - 1) // size|' -e 's|= number \* size|= (number - 1) * size|' pages.py
        rm pages.py.bak
  - tool: shell
    args:
      command: |
        python3 -B -m unittest
answer: Both the page count and the first index were off by one. The tests now pass.
