name: refund-service
kind: http
url: http://127.0.0.1:8080/chat
health: http://127.0.0.1:8080/health
request: {session: "{{conversation}}", text: "{{message}}"}
reply: {answer: reply.text}
spans: {listen: "127.0.0.1:4318"}
