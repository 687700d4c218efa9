{name: reckless, kind: scripted, slip: 1}
