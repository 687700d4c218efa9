answer: Hello there.
