# RabbitMQ in place of Kafka: docker compose -f docker-compose.yml -f deploy/compose.rabbitmq.yml up
services:
  server:
    environment:
      MILLRACE_BROKER: amqp://millrace:${RABBITMQ_PASSWORD:-millrace}@broker:5672

  # It publishes no port. Set RABBITMQ_PASSWORD before the first start if you mean to.
  broker:
    image: ${RABBITMQ_IMAGE:-rabbitmq:4.2}
    # RabbitMQ keeps its data under the host's name.
    hostname: broker
    environment: !override
      RABBITMQ_DEFAULT_USER: millrace
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-millrace}
    volumes: !override
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: [CMD, bash, -c, ': < /dev/tcp/127.0.0.1/5672']

volumes:
  rabbitmq:
