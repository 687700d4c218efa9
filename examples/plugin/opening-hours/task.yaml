instruction: When does the library close on Saturday?
outcome:
  - answer: {contains: "17:00"}
  - max_words: 12
