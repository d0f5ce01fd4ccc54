import { script } from './script.js';

const SETUP = `fail() { echo "$*"; exit 1; }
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

const PROBE = script(
  'is a primary',
  `role=$(redis role | head -n 1)
case $role in master) exit 0 ;; slave) exit 1 ;; *) echo "$role"; exit 2 ;; esac
`,
);

const REPLICATES = script(
  'replicates',
  `redis info replication | grep -qx -e role:master -e master_link_status:up || fail 'its link to the primary is down'
`,
);

const SENTINEL_SETUP = `# redis-ha gives Sentinel's password only to Sentinel's container, and to this file.
saved_password() {
  file=$(redis info server | field config_file)
  sed -n 's/^requirepass "\\(.*\\)"$/\\1/p' "\${file%/*}/sentinel.conf" 2>/dev/null | sed 's/\\\\\\(.\\)/\\1/g' | grep .
}
sentinel_password=$(secret SENTINEL_PASSWORD || printf %s "$SENTINELAUTH" | grep . || saved_password || printf %s "$password")
sentinel_host=$(setting SENTINEL_HOST || echo "$STAYPUT_LOCAL_IP")
sentinel_port=$(number SENTINEL_TLS_PORT_NUMBER SENTINEL_PORT SENTINEL_PORT_NUMBER)
# A Sentinel that has no password warns about the one that it is given.
sentinel() { call "$sentinel_password" "$sentinel_host" "\${sentinel_port:-26379}" sentinel "$@" 2>/dev/null; }
primary_name() (
  setting MASTER_SET && exit
  set -- $(sentinel masters | sed 'N;s/\\n/:/' | field name)
  [ $# = 1 ] && echo "$1" && exit
  own=$(redis info server | field run_id)
  for name; do
    { sentinel master "$name"; sentinel replicas "$name"; } | grep -qx "\${own:-none}" && echo "$name" && exit
  done
)
`;

/** A server that hangs must not keep a hand-over, and the writes that it has paused, waiting. */
const DEADLINES = `limit='timeout 3'
within() { end=$(($(date +%s) + $1)); shift; until "$@"; do [ "$(date +%s)" -le $end ] && sleep 0.05 || return 1; done; }
`;

/** Each attempt at a hand-over may pause writes, so there are few. */
const FEW_ATTEMPTS = { retries: 2 };

/**
 * Replication is asynchronous, so a write that the primary took during the failover would be lost.
 * Writes are therefore paused, once a replica is seen to keep up. If no replica is promoted, the
 * failover is called off and writes resume. If one is, writes stay paused until this server has
 * become its replica. An earlier attempt whose worker died may have done any part of this, or may
 * still be running.
 */
const SENTINEL_FAILOVER = `${DEADLINES}name=$(primary_name)
address() { echo $(sentinel get-master-addr-by-name "$name"); }
moved() { next=$(address); set -- $next; [ $# = 2 ] && [ "$next" != "$first" ]; }
under_way() { sentinel master "$name" | sed -n '/^failover-state$/{n;p;}' | grep -qv -e ^reconf -e ^update; }
caught_up() {
  found=
  while read -r key && read -r value; do
    case $key in ip) host=$value ;; port) at=$value ;; flags) flags=$value ;; *-priority)
      case $value,$flags, in 0,* | *,s_down,*) continue ;; esac
      has=$(call "$password" "$host" "$at" info replication </dev/null | field master_repl_offset)
      [ "\${has:--1}" -ge "$offset" ] || return 1
      [ "$flags" != slave ] || found=1
    esac
  done
  [ -n "$found" ]
}
ready() { under_way || moved || sentinel replicas "$name" | caught_up; }
mark() { offset=$(redis info replication | field master_repl_offset); }
calm() { call "$sentinel_password" "$sentinel_host" "\${sentinel_port:-26379}" info sentinel 2>/dev/null | grep -qx sentinel_tilt:0; }
pause() { [ "$(redis client pause 30000 write)" = OK ] || fail 'its writes cannot be paused, which needs Redis 6.2'; }
paused_and_ready() { pause; mark; ready; }
over() { moved || ! under_way; }
resume() {
  ! under_way || sentinel reset "$(printf %s "$name" | sed 's/[][*?\\\\]/\\\\&/g')"
  moved || redis client unpause
} >/dev/null

first=$(address) next=$first
set -- $first
[ $# = 2 ] || fail "Sentinel names no primary: $first"
own=$(redis info) named=$(call "$password" "$1" "$2" info)
same() { value=$(echo "$own" | field "$1"); [ -n "$value" ] && [ "$value" = "$(echo "$named" | field "$2")" ]; }
if same run_id run_id; then
  within 15 calm || fail 'Sentinel is in TILT mode'
  mark
  within 10 ready || fail 'no replica that may be promoted keeps up'
  trap resume EXIT
  trap 'exit 1' HUP INT PIPE TERM
  within 2 paused_and_ready || fail 'no replica has caught up'
  under_way || moved || answer=$(sentinel failover "$name")
  within 5 over
  moved || fail "Sentinel has promoted no replica\${answer:+ (it answered $answer)}"
  trap - EXIT
else
  same master_replid master_replid2 || fail "Sentinel names $first, which is neither this pod nor its successor"
  pause
fi
# Sentinel would leave it a primary for some seconds more.
answer=$(redis replicaof $next)
redis client kill type normal >/dev/null
case $answer in OK*) ;; *) fail "it did not become a replica: $answer" ;; esac
redis client unpause >/dev/null
redis config rewrite >/dev/null
echo "$next leads"
`;

export const REDIS_SENTINEL = {
  shell: { setup: SETUP + SENTINEL_SETUP },
  leader: {
    probe: PROBE,
    handOver: [script('pause writes and fail over', SENTINEL_FAILOVER, FEW_ATTEMPTS)],
  },
  hooks: {
    precondition: [
      script(
        'Sentinel has its quorum',
        `name=$(primary_name)
answer=$(sentinel ckquorum "$name")
case $answer in OK*) ;; *) fail "\${answer:-Sentinel does not answer}" ;; esac
flags=$(sentinel master "$name" | sed -n '/^flags$/{n;p;}')
[ "$flags" = master ] || fail "Sentinel sees the primary as $flags"
`,
      ),
    ],
    afterReady: [REPLICATES],
  },
};

/**
 * Prints the lines of CLUSTER NODES that have one of these flags. A flag is matched whole and in its
 * own place, since `nofailover` and host names contain others.
 */
const FLAGGED = `flagged() { grep -E "^[^ ]+ [^ ]+ ([^ ]+,)?($1)[, ]"; }
`;

/** The primary pauses its writes for up to five seconds, and resumes them by itself. */
const CLUSTER_FAILOVER = `${DEADLINES}${FLAGGED}leads() { [ "$(redis role | head -n 1)" = master ]; }
leads && exit 0
own=$(redis cluster myid)
ready() {
  why='its link to the primary is down'
  redis info replication | grep -qx master_link_status:up || return 1
  # The primaries that have slots vote, and only for a replica that they know.
  for address in $(redis cluster nodes | flagged master | grep 'connected [0-9]' | sed 's/^[^ ]* //; s/@.*//'); do
    why="$address does not know this replica yet"
    line=$(call "$password" "\${address%:*}" "\${address##*:}" cluster nodes | grep "^$own " | flagged slave) || return 1
    ! echo "$line" | flagged 'fail[?]?' >/dev/null || return 1
  done
}
within 15 ready || fail "$why"
answer=$(redis cluster failover)
[ "$answer" = OK ] || fail "$answer"
retry 120 leads || fail 'it was not elected'
`;

export const REDIS_CLUSTER = {
  shell: { setup: SETUP },
  leader: {
    probe: PROBE,
    shard: script(
      "its primary's ID",
      `${FLAGGED}set -- $(redis cluster nodes | flagged myself)
if [ "$4" = - ]; then echo "$1"; else echo "$4"; fi
`,
    ),
    handOver: [
      script('CLUSTER FAILOVER', CLUSTER_FAILOVER, { runOn: 'Successor', ...FEW_ATTEMPTS }),
    ],
  },
  hooks: {
    precondition: [
      script(
        'the cluster is whole',
        `${FLAGGED}[ "$(redis cluster info | field cluster_state)" = ok ] || fail 'cluster_state is not ok'
# A node whose address another has taken stays listed, with none, and never comes back.
failing=$(redis cluster nodes | flagged 'fail[?]?|handshake' | cut -d ' ' -f 2 | grep -v -e '^:0@' -e "^$STAYPUT_POD_IP:[0-9]*@")
[ -z "$failing" ] || fail "it cannot reach $failing"
`,
        { runOn: 'Leader' },
      ),
    ],
    afterReady: [REPLICATES],
  },
};
