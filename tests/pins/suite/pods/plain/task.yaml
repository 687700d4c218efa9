instruction: Make done.
outcome: [{file: done}]
