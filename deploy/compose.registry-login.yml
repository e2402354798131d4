# Lets the server pull private images with what `docker login` stored on this machine.
services:
  server:
    environment:
      DOCKER_CONFIG: /docker-config
    volumes:
      - ${DOCKER_CONFIG:-~/.docker}:/docker-config:ro
    # The file belongs to your user, and only its owner may read it.
    cap_add: [DAC_READ_SEARCH]
