# For every kind of agent, with a judge and a model that plays the user.
instruction: Greet me.
snapshot: greetings
tools: [shell]
user: {persona: You say thanks once., max_turns: 2}
outcome:
  - {name: answer, answer: {contains: hello}}
  - {name: judge, judge: The agent is polite.}
