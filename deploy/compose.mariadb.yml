# MariaDB in place of PostgreSQL: docker compose -f docker-compose.yml -f deploy/compose.mariadb.yml up
services:
  server:
    environment:
      DATABASE_SCHEME: mariadb

  database:
    image: ${MARIADB_IMAGE:-mariadb:11.8}
    environment: !override
      MARIADB_USER: millrace
      MARIADB_DATABASE: millrace
      MARIADB_PASSWORD_FILE: /password/database
      MARIADB_RANDOM_ROOT_PASSWORD: 'yes'
    volumes: !override
      - mariadb:/var/lib/mysql
      - password:/password:ro
    healthcheck:
      test: MYSQL_PWD=$$(cat /password/database) mariadb-admin ping --host=127.0.0.1 --user=millrace --silent

  password:
    image: ${MARIADB_IMAGE:-mariadb:11.8}

volumes:
  mariadb:
