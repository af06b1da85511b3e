# Put three secrets in .env first (docs/deployment.md), then:
#   docker compose up --build --detach --scale worker=4

x-trifact: &trifact
  build: .
  init: true
  restart: unless-stopped
  shm_size: 256m # Ray's object store
  volumes:
    - ./plugins:/home/trifact/plugins:ro

x-plugins: &plugins
  TRIFACT_PLUGINS: ${TRIFACT_PLUGINS:-} # such as plugins/mine.py

x-database: &database
  TRIFACT_DATABASE_URL: postgresql://trifact@postgres/trifact
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

x-ray: &ray
  TRIFACT_RAY_ADDRESS: head:6379
  TRIFACT_RAY_TOKEN: ${TRIFACT_RAY_TOKEN:?set TRIFACT_RAY_TOKEN in .env}

x-probe: &probe
  interval: 10s
  timeout: 5s
  retries: 6

x-ray-is-up: &ray-is-up
  <<: *probe
  test: [CMD, python, -c, "import psutil; assert any(p.info['name'] == 'raylet' for p in psutil.process_iter(['name']))"]

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: trifact
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - trials:/var/lib/postgresql/data
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --host, postgres, --username, trifact]

  head:
    <<: *trifact
    command: [head, "head:6379", --cpus, "0"]
    environment: *ray
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import socket; socket.create_connection(('head', 6379))"]

  worker:
    <<: *trifact
    command: [join]
    environment:
      <<: *ray
      TRIFACT_CPUS: ${CPUS_PER_WORKER:-1}
    depends_on:
      head: {condition: service_healthy}
    healthcheck: *ray-is-up

  scheduler:
    <<: *trifact
    command: [scheduler]
    environment:
      <<: [*database, *plugins, *ray]
    depends_on:
      head: {condition: service_healthy}
      postgres: {condition: service_healthy}
    healthcheck: *ray-is-up

  api:
    <<: *trifact
    command: [serve, --no-scheduler, --host, 0.0.0.0]
    environment:
      <<: [*database, *plugins]
      TRIFACT_TOKEN: ${TRIFACT_TOKEN:?set TRIFACT_TOKEN in .env}
    ports:
      - ${TRIFACT_PUBLISH:-127.0.0.1:8000}:8000
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]

volumes:
  trials:
