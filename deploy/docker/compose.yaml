# The fleet of deploy/example, with one agent in each site. docs/deployment.md has the steps.
name: mangrove

x-node: &node
  image: mangrove
  pull_policy: never
  init: true
  restart: unless-stopped

x-agent: &agent
  <<: *node
  command: [mangrove, minion]
  user: root

services:
  top1:
    <<: *node
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    hostname: top1
    networks: [backbone]
    volumes:
      - top1:/var/lib/mangrove
      - ../example/top/master:/etc/salt/master:ro
      - ../example/srv:/srv:ro
  top2:
    <<: *node
    hostname: top2
    networks: [backbone]
    volumes:
      - top2:/var/lib/mangrove
      - ../example/top/master:/etc/salt/master:ro
      - ../example/srv:/srv:ro

  eu-relay1:
    <<: *node
    hostname: eu-relay1
    networks: [backbone, eu]
    volumes:
      - eu-relay1:/var/lib/mangrove
      - ../example/relay/master:/etc/salt/master:ro
  eu-relay2:
    <<: *node
    hostname: eu-relay2
    networks: [backbone, eu]
    volumes:
      - eu-relay2:/var/lib/mangrove
      - ../example/relay/master:/etc/salt/master:ro
  eu-web1:
    <<: *agent
    hostname: eu-web1
    networks: [eu]
    volumes:
      - eu-web1:/var/lib/mangrove
      - ../example/eu/minion:/etc/salt/minion:ro

  us-relay1:
    <<: *node
    hostname: us-relay1
    networks: [backbone, us]
    volumes:
      - us-relay1:/var/lib/mangrove
      - ../example/relay/master:/etc/salt/master:ro
  us-relay2:
    <<: *node
    hostname: us-relay2
    networks: [backbone, us]
    volumes:
      - us-relay2:/var/lib/mangrove
      - ../example/relay/master:/etc/salt/master:ro
  us-web1:
    <<: *agent
    hostname: us-web1
    networks: [us]
    volumes:
      - us-web1:/var/lib/mangrove
      - ../example/us/minion:/etc/salt/minion:ro

networks:
  backbone:
  eu:
  us:

volumes:
  top1:
  top2:
  eu-relay1:
  eu-relay2:
  eu-web1:
  us-relay1:
  us-relay2:
  us-web1:
