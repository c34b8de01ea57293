# Two replicas of Pawl on PostgreSQL, behind nginx. docs/guides/team.md shows how to fill in .env.
name: pawl

x-replica: &replica
  image: pawl
  pull_policy: never
  restart: unless-stopped
  # It collects the processes that an MCP server leaves behind.
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Keep this above the longest `timeout` of a tool, so that a stop leaves no action unknown.
  stop_grace_period: 2m
  env_file: .env
  environment:
    PAWL_STORE: postgres://pawl:${DB_PASSWORD:?Put DB_PASSWORD in .env}@db:5432/pawl?sslmode=disable
  depends_on:
    db: { condition: service_healthy }
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7295/healthz"]
    interval: 5s

services:
  db:
    image: docker.io/library/postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: pawl
      POSTGRES_PASSWORD: ${DB_PASSWORD:?Put DB_PASSWORD in .env}
    volumes: ["db:/var/lib/postgresql/data"]
    healthcheck:
      # While the database is being made, its server listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pawl]
      interval: 5s

  pawl-1:
    <<: *replica
    volumes: ["./settings:/etc/pawl:ro", "pawl-1:/etc/pawl/.pawl"]

  pawl-2:
    <<: *replica
    volumes: ["./settings:/etc/pawl:ro", "pawl-2:/etc/pawl/.pawl"]

  proxy:
    image: docker.io/library/nginx:stable
    restart: unless-stopped
    ports: ["443:443"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro", "./tls:/etc/nginx/tls:ro"]
    depends_on:
      pawl-1: { condition: service_healthy }
      pawl-2: { condition: service_healthy }

volumes:
  db:
  pawl-1:
  pawl-2:
