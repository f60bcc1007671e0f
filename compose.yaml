# Put POSTGRES_PASSWORD (letters and digits) and the model's variables in .env, then: docker compose up
name: autoplatform

x-platform: &platform
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgresql://autoplatform:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@database/autoplatform
    AUTOPLATFORM_PUBLIC_URL: ${AUTOPLATFORM_PUBLIC_URL:-http://localhost:8000}
  volumes:
    - home:/data
  depends_on:
    database:
      condition: service_healthy

services:
  server:
    <<: *platform
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      start_period: 60s

  worker:
    <<: *platform
    command: [worker]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: autoplatform
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, autoplatform]
      interval: 5s

volumes:
  home:
  database:
