# Millrace with Kafka and PostgreSQL. It runs each stage as a container. See docs/deployment/docker.md.
#
#   docker compose up --detach --wait
#   docker compose exec server millrace token
#   docker compose down
name: millrace

services:
  server:
    image: ${MILLRACE_IMAGE:-millrace}
    build: .
    pull_policy: never
    # Owns the Docker socket on every host. Whoever may use that socket is root already. Stages are not.
    user: '0:0'
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    init: true
    # Not the image's /data, which stages can write.
    working_dir: /var/lib/millrace
    entrypoint:
      - sh
      - -ec
      - MILLRACE_DATABASE="$$DATABASE_SCHEME://millrace:$$(cat /password/database)@database/millrace" exec millrace server
    environment:
      DATABASE_SCHEME: postgres
      MILLRACE_BROKER: kafka://broker:9092
      MILLRACE_PLATFORM: docker
      MILLRACE_INTERNAL_URL: http://server:9393
      MILLRACE_IMAGE: ${MILLRACE_IMAGE:-millrace}
      MILLRACE_TOKEN: ${MILLRACE_TOKEN:-}
      MILLRACE_DOCKER_INSTALLATION: ${COMPOSE_PROJECT_NAME}
      MILLRACE_DOCKER_NETWORK: ${COMPOSE_PROJECT_NAME}_default
      MILLRACE_DOCKER_MOUNTS: ${MILLRACE_DOCKER_MOUNTS:-}
      # `docker compose down` takes the broker away, so the stages go first. They return with the server.
      MILLRACE_DOCKER_ON_STOP: drain
    ports:
      - 127.0.0.1:${MILLRACE_PORT:-9393}:9393
    networks: [default, state]
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - server:/var/lib/millrace
      - files:/data
      - password:/password:ro
    depends_on:
      broker: { condition: service_healthy }
      database: { condition: service_healthy }
    healthcheck:
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:9393/health').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 5s
      timeout: 10s
      start_period: 2m
    stop_grace_period: 2m
    restart: unless-stopped

  broker:
    image: ${KAFKA_IMAGE:-apache/kafka:4.1.0}
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 4
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      # Kafka's own tools would start a JVM for each check.
      test: [CMD, bash, -c, ': < /dev/tcp/127.0.0.1/9092']
      interval: 2s
      start_period: 3m
    restart: unless-stopped

  database:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: millrace
      POSTGRES_DB: millrace
      POSTGRES_PASSWORD_FILE: /password/database
    networks: [state]
    volumes:
      - postgres:/var/lib/postgresql/data
      - password:/password:ro
    depends_on:
      password: { condition: service_completed_successfully }
    healthcheck:
      # Over TCP, since the image first runs a temporary server on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=millrace]
      interval: 2s
      start_period: 3m
    restart: unless-stopped

  # Makes the database's password at the first start.
  password:
    image: ${POSTGRES_IMAGE:-postgres:17}
    user: '0:0'
    network_mode: none
    entrypoint:
      - sh
      - -ec
      - test -s /password/database || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > /password/database
    volumes:
      - password:/password

networks:
  # Out of the stages' reach.
  state:
    internal: true

volumes:
  server:
  files:
  password:
  kafka:
  postgres:
