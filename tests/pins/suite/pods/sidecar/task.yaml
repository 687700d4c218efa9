instruction: Make done.
limits: {seconds: 60}
environment:
  image: python:3.12
  cpu: {request: 100m, limit: 2}
  memory: 1Gi
  gpus: 1
  network: true
  services:
    - {name: db, image: "postgres:17", user: 999, port: 5432, command: exec postgres -D $PGDATA, env: {PGDATA: /tmp/data}}
outcome: [{file: done}]
