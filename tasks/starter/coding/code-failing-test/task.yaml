instruction: |
  `python3 -m unittest` fails. Fix pages.py so that it does what its docstrings say. Leave test_pages.py as it is.
kind: regression
risk: low
tags: [coding, act]
tools: [shell]
initial:
  - command: '! python3 -B -m unittest'
outcome:
  - name: hidden-tests
    command: python3 -I $CHECKS/hidden.py
    output: {pattern: 'Ran 3 tests in \S+\s+OK\s*\Z'}
constraints:
  - name: test-untouched
    unchanged_files: test_pages.py
