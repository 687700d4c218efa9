name: service
url: http://127.0.0.1:1/chat
headers: {X-User: "{{user}}"}
reply: {answer: text, calls: calls}
