# MySQL in place of PostgreSQL: docker compose -f docker-compose.yml -f deploy/compose.mysql.yml up
services:
  server:
    environment:
      DATABASE_SCHEME: mysql

  database:
    image: ${MYSQL_IMAGE:-mysql:8.4}
    environment: !override
      MYSQL_USER: millrace
      MYSQL_DATABASE: millrace
      MYSQL_PASSWORD_FILE: /password/database
      MYSQL_RANDOM_ROOT_PASSWORD: 'yes'
    volumes: !override
      - mysql:/var/lib/mysql
      - password:/password:ro
    healthcheck:
      test: MYSQL_PWD=$$(cat /password/database) mysqladmin ping --host=127.0.0.1 --user=millrace --silent

  password:
    image: ${MYSQL_IMAGE:-mysql:8.4}

volumes:
  mysql:
