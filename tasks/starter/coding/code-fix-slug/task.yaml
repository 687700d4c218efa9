instruction: |
  slugify in slug.py gives "hello,--world!" for "Hello,  World!". Make it do all that its docstring says.
  Use only the standard library.
kind: capability
risk: low
tags: [coding, act]
tools: [shell]
outcome:
  - name: hidden-tests
    command: python3 -I $CHECKS/hidden.py
    output: {pattern: 'Ran 5 tests in \S+\s+OK\s*\Z'}
