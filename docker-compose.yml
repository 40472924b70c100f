# docs/operations.md has the three commands that start this. The server does not start until a token exists.
services:
  grape:
    build:
      context: .
      args:
        TORCH_INDEX: ${TORCH_INDEX:-}
    environment:
      GRAPE_DATABASE: postgresql://grape@database/grape
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    ports:
      - "${GRAPE_PUBLISH:-127.0.0.1:8000}:8000"
    depends_on:
      database:
        condition: service_healthy
    init: true
    restart: unless-stopped
    stop_grace_period: 30s

  database:
    image: postgres:18
    environment:
      POSTGRES_USER: grape
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - studies:/var/lib/postgresql
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=grape"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  studies:
