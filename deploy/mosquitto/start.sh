#!/bin/sh
# Starts Mosquitto in its container: with TLS, passwords and ACLs if /tls holds them, else for loopback only.
set -eu
umask 077
cd /tmp
cp /halocline/mosquitto.conf .
echo "listener 1883 0.0.0.0" >>mosquitto.conf

if [ -f /tls/passwords ]; then
  cp /tls/passwords /tls/acl . # Mosquitto wants to be their only reader
  printf '%s\n' "password_file /tmp/passwords" "acl_file /tmp/acl" \
    "certfile /tls/server.pem" "keyfile /tls/server.pem" >>mosquitto.conf
else
  case "${HALOCLINE_PUBLISHED_ADDRESS:-any address}" in
    127.* | ::1 | "[::1]") echo "allow_anonymous true" >>mosquitto.conf ;;
    *)
      echo "halocline: serving on ${HALOCLINE_PUBLISHED_ADDRESS:-any address} needs credentials: run \`halocline secure\`" >&2
      exit 2
      ;;
  esac
fi
exec /usr/sbin/mosquitto -c mosquitto.conf
