# One of a site's several machines, which share a PostgreSQL and a Redis that run elsewhere. This is
# laid over docker-compose.yml, as docs/admins/several-machines.md describes.

x-shared-stores: &shared-stores
  environment:
    DATABASE_URL: postgres://jobdeck:${POSTGRES_PASSWORD}@${POSTGRES_HOST:?set it in .env}/jobdeck
    REDIS_URL: redis://:${REDIS_PASSWORD}@${REDIS_HOST:?set it in .env}/0
  depends_on: !reset []

services:
  web:
    <<: *shared-stores
    ports: !override ["${WEB_ADDRESS:?set it in .env}:8642:8642"]

  worker:
    <<: *shared-stores

  # It runs on the one machine that has COMPOSE_PROFILES=beat.
  beat:
    <<: *shared-stores
    profiles: [beat]

  postgres: !reset null
  redis: !reset null
