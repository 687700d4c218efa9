{name: function, function: "agent.py:solve", options: {word: Hello}, secrets: [PINS_KEY], spans: true}
