# The harbour demo in place of the papers' scenes, with a volume of its own:
#   docker compose -f docker-compose.yml -f deploy/harbour.yml up
name: halocline-harbour

x-site: &site
  volumes: ["./simulators/halocline_simulators/harbour/demo:/config:ro"]

services:
  alarms: *site
  gateway: *site
  sonar-simulator:
    command: [simulate, harbour]
  em-simulator:
    profiles: [papers]
