# A shared store on one machine. docs/cluster.md says how to use it, and what changes for several machines.
name: keepnet

x-keepnet: &keepnet
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment: &store
    KEEPNET_STORE: postgresql://keepnet@postgres/keepnet
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    # For an archive on S3. Each is passed on only if it is set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_ENDPOINT_URL:
    AWS_REGION:
  volumes:
    - archive:/archive
  depends_on:
    setup:
      condition: service_completed_successfully

services:
  setup:
    <<: *keepnet
    command: [init, --archive, "${KEEPNET_ARCHIVE:-/archive}", --broker, "redis://redis"]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  fetch:
    <<: *keepnet
    command: [worker, --queues, fetch, --processes, "2"]

  scrape:
    <<: *keepnet
    command: [worker, --queues, scrape, --processes, "1"]

  admin:
    <<: *keepnet
    command: [serve, --bind, "0.0.0.0:8400"]
    environment:
      <<: *store
      KEEPNET_ADMIN_PASSWORD:
      KEEPNET_METRICS_TOKEN:
    ports:
      - "127.0.0.1:8400:8400"

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: keepnet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, keepnet]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]  # its messages only wake workers
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  archive:
  database:
