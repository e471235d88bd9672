# A site. docs/admins/deployment.md says how to fill in .env and site/, and how to put TLS in front.
name: jobdeck

x-jobdeck: &jobdeck
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgres://jobdeck:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/jobdeck
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    JOBDECK_DATA_DIR: /var/lib/jobdeck
    JOBDECK_CONFIG: /etc/jobdeck/clusters.toml
    JOBDECK_KNOWN_HOSTS: /etc/jobdeck/known_hosts
  volumes:
    - keys:/var/lib/jobdeck
    - ./site:/etc/jobdeck:ro
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  web:
    <<: *jobdeck
    command: [jobdeck, web, --host, 0.0.0.0, --port, "8642", --processes, "${WEB_PROCESSES:-2}"]
    stop_grace_period: 35s  # Requests get 30 s to end.
    ports: ["127.0.0.1:8642:8642"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8642/healthz")
      start_period: 60s

  worker:
    <<: *jobdeck
    command: [jobdeck, worker, --heartbeat, /tmp/worker-heartbeat]
    deploy:
      replicas: ${WORKERS:-1}
    healthcheck:
      test: find /tmp/worker-heartbeat -mmin -1 | grep -q .
      start_period: 60s

  beat:
    <<: *jobdeck
    command: [jobdeck, beat, --heartbeat, /tmp/beat-heartbeat]
    healthcheck:
      test: find /tmp/beat-heartbeat -mmin -1 | grep -q .
      start_period: 60s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: jobdeck
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  # It needs no volume: whatever a lost message asked for is also in the database.
  redis:
    image: redis:7
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: redis-cli -p 6379 ping | grep -q PONG
      interval: 5s
    restart: unless-stopped

volumes:
  keys:
  database:

# Fixed, because a proxy on the host reaches the web container from the gateway's address.
networks:
  default:
    ipam:
      config:
        - subnet: 172.29.86.0/24
          gateway: 172.29.86.1
