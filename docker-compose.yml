# HALOCLINE_PUBLISHED_ADDRESS is where the ports are published. Anywhere but on loopback, the broker and the
# gateway refuse to start without the credentials that `halocline secure` makes: see docs/security.md.
name: halocline

x-container: &container
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

x-health: &health
  interval: 3s
  timeout: 5s
  retries: 3
  start_period: 90s

x-environment: &environment
  HALOCLINE_CONFIG: /config/halocline.toml
  HALOCLINE_BROKER: mqtt${HALOCLINE_SECRETS:+s}://mosquitto:1883
  HALOCLINE_MQTT_USERNAME: ${HALOCLINE_MQTT_USERNAME:-}
  HALOCLINE_MQTT_PASSWORD: ${HALOCLINE_MQTT_PASSWORD:-}
  HALOCLINE_MQTT_CA_FILE: ${HALOCLINE_SECRETS:+/tls/ca.pem}

x-service: &service
  <<: *container
  image: halocline:local
  pull_policy: never # the gateway's entry builds it if it is missing, or with --build
  init: true
  depends_on: [mosquitto]
  environment: *environment
  volumes:
    - data:/data
    - ./deploy/config:/config:ro
    - ${HALOCLINE_SECRETS:-./deploy}/mosquitto:/tls:ro

x-simulator: &simulator
  <<: *service
  healthcheck:
    <<: *health
    test: "grep -q ':075B 01' /proc/net/tcp" # connected to port 1883

services:
  mosquitto:
    <<: *container
    image: eclipse-mosquitto:2.0.22
    user: "1883:1883"
    command: [sh, /halocline/start.sh]
    environment:
      HALOCLINE_PUBLISHED_ADDRESS: ${HALOCLINE_PUBLISHED_ADDRESS:-127.0.0.1}
    ports: ["${HALOCLINE_PUBLISHED_ADDRESS:-127.0.0.1}:${HALOCLINE_MQTT_PORT:-1883}:1883"]
    volumes:
      - ./deploy/mosquitto/start.sh:/halocline/start.sh:ro
      - ./services/halocline_services/credentials/mosquitto.conf:/halocline/mosquitto.conf:ro
      - ${HALOCLINE_SECRETS:-./deploy}/mosquitto:/tls:ro
    healthcheck:
      <<: *health
      test: "grep -q ':075B 00000000:0000 0A' /proc/net/tcp" # listening on port 1883

  gateway:
    <<: *service
    build: .
    command: [run, gateway]
    environment:
      <<: *environment
      HALOCLINE_HTTP_HOST: 0.0.0.0
      HALOCLINE_PUBLISHED_ADDRESS: ${HALOCLINE_PUBLISHED_ADDRESS:-127.0.0.1}
      HALOCLINE_VIEWER_TOKEN: ${HALOCLINE_VIEWER_TOKEN:-}
      HALOCLINE_OPERATOR_TOKEN: ${HALOCLINE_OPERATOR_TOKEN:-}
      HALOCLINE_TLS_CERT_FILE: ${HALOCLINE_SECRETS:+/tls/server.pem}
    ports: ["${HALOCLINE_PUBLISHED_ADDRESS:-127.0.0.1}:${HALOCLINE_HTTP_PORT:-8000}:8000"]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - >-
          import ssl, urllib.request;
          urllib.request.urlopen("http${HALOCLINE_SECRETS:+s}://localhost:8000/healthz", context=ssl.SSLContext(ssl.PROTOCOL_TLS))

  # Each of these touches a file every second for as long as it works.
  ingest:
    <<: *service
    command: [run, ingest]
    healthcheck: {<<: *health, test: "find running/ingest-0.alive -newermt '-8 seconds' | grep -q ."}

  detect:
    <<: *service
    command: [run, detect]
    healthcheck: {<<: *health, test: "find running/detect-0.alive -newermt '-8 seconds' | grep -q ."}

  locate:
    <<: *service
    command: [run, locate]
    healthcheck: {<<: *health, test: "find running/locate-0.alive -newermt '-8 seconds' | grep -q ."}

  views:
    <<: *service
    command: [run, views]
    healthcheck: {<<: *health, test: "find running/views-0.alive -newermt '-8 seconds' | grep -q ."}

  neuroscale:
    <<: *service
    command: [run, neuroscale]
    healthcheck: {<<: *health, test: "find running/neuroscale-0.alive -newermt '-8 seconds' | grep -q ."}

  som:
    <<: *service
    command: [run, som]
    healthcheck: {<<: *health, test: "find running/som-0.alive -newermt '-8 seconds' | grep -q ."}

  alarms:
    <<: *service
    command: [run, alarms]
    healthcheck: {<<: *health, test: "find running/alarms-0.alive -newermt '-8 seconds' | grep -q ."}

  sonar-simulator:
    <<: *simulator
    command: [simulate, sonar]

  em-simulator:
    <<: *simulator
    command: [simulate, em]

volumes:
  data:
