/* What the recipes for Redis and Valkey share. */
import { script } from './script.js';

export const SETUP = `fail() { echo "$*"; exit 1; }
setting() { eval "set -- \\"\\\${REDIS_$1:-\\$VALKEY_$1}\\""; [ -n "$1" ] && printf '%s\\n' "$1"; }
secret() { setting "$1" || { file=$(setting "$1_FILE") && cat "$file"; }; }
# Kubernetes sets REDIS_PORT to a URL if a Service is named redis.
number() { for each in "$@"; do setting "$each" >/dev/null && case $(setting "$each") in *[!0-9]*) ;; *) setting "$each"; return ;; esac; done; }
field() { sed -n "s/^$1://p"; }
retry() { tries=$1; shift; until "$@"; do [ $((tries -= 1)) -gt 0 ] && sleep 0.05 || return 1; done; }
cli=$(command -v redis-cli || command -v valkey-cli) || { echo 'the container has no redis-cli'; exit 2; }
password=$(secret PASSWORD || printf %s "\${REDISCLI_AUTH:-\${VALKEYCLI_AUTH:-$AUTH}}")
port=$(number TLS_PORT TLS_PORT_NUMBER PORT PORT_NUMBER)
tls= limit=
if [ "$(setting TLS_ENABLED)" = yes ]; then
  tls=--tls
  file=$(setting TLS_CA_FILE) && tls="$tls --cacert $file"
  file=$(setting TLS_CERT_FILE) && tls="$tls --cert $file --key $(setting TLS_KEY_FILE)"
fi
call() (
  [ -z "$1" ] || export REDISCLI_AUTH="$1" VALKEYCLI_AUTH="$1"
  host=$2 at=$3; shift 3
  $limit "$cli" $tls -h "$host" -p "$at" "$@" | tr -d '\\r'
)
redis() { call "$password" "$STAYPUT_LOCAL_IP" "\${port:-6379}" "$@"; }
`;

export const PROBE = script(
  'is a primary',
  `role=$(redis role | head -n 1)
case $role in master) exit 0 ;; slave) exit 1 ;; *) echo "$role"; exit 2 ;; esac
`,
);

export const REPLICATES = script(
  'replicates',
  `redis info replication | grep -qx -e role:master -e master_link_status:up || fail 'its link to the primary is down'
`,
);

/** A server that hangs must not keep a hand-over, and the writes that it has paused, waiting. */
export const DEADLINES = `limit='timeout 3'
within() { end=$(($(date +%s) + $1)); shift; until "$@"; do [ "$(date +%s)" -le $end ] && sleep 0.05 || return 1; done; }
`;

/** Each attempt at a hand-over may pause writes, so there are few. */
export const FEW_ATTEMPTS = { retries: 2 };

/** The versions that brought a new format of RDB files, which an append-only file also begins with. */
export const NO_DOWNGRADE_BELOW = { redis: ['5', '7', '7.2', '7.4', '8.6', '8.8'], valkey: ['9'] };
