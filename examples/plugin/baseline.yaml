name: baseline
kind: lookup
tool: search
