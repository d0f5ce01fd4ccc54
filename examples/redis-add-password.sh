#!/bin/sh
# Has running Redis servers and their Sentinels accept a new password beside the old one, and use it
# among themselves. Safe to run again. Needs Redis 6.2 or later.
#
#   OLD=... NEW=... redis-add-password.sh HOST...
set -eu
: "${OLD:?is the present password}" "${NEW:?is the new password}" "${1:?name each pod by its address}"
cli=$(command -v redis-cli || command -v valkey-cli)
server=${REDIS_PORT_NUMBER:-6379} sentinel=${REDIS_SENTINEL_PORT_NUMBER:-26379}

call() (
  password=$1 port=$2
  shift 2
  REDISCLI_AUTH=$password VALKEYCLI_AUTH=$password "$cli" ${TLS_FLAGS:-} -h "$host" -p "$port" "$@" 2>&1
)
# The last argument goes through standard input, so that no list of processes shows it.
set_to() {
  last=$1 password=$2 port=$3
  shift 3
  answer=$(printf %s "$last" | call "$password" "$port" -x "$@") || true
  [ "$answer" = OK ] || { echo "$host:$port: $*: $answer" >&2; exit 1; }
}

for host; do
  for port in $server $sentinel; do
    [ "$(call "$NEW" "$port" ping)" = PONG ] || set_to ">$NEW" "$OLD" "$port" acl setuser default
  done
done
# Only now does every peer accept it.
for host; do
  set_to "$NEW" "$NEW" "$server" config set masterauth
  set_to "$NEW" "$NEW" "$sentinel" sentinel config set sentinel-pass
  for name in $(call "$NEW" "$sentinel" sentinel masters | sed 'N;s/\n/:/' | sed -n 's/^name://p'); do
    set_to "$NEW" "$NEW" "$sentinel" sentinel set "$name" auth-pass
  done
done
echo "$# pods accept both passwords, and use the new one."
