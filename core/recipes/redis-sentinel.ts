import { DEADLINES, FEW_ATTEMPTS, NO_DOWNGRADE_BELOW, PROBE, REPLICATES, SETUP } from './redis.js';
import { script } from './script.js';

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
pattern() { printf %s "$1" | sed 's/[][*?\\\\]/\\\\&/g'; }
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

/** While a password is rotated, the other servers may know only the one that this one replicates with. */
const PEER = `configured() { redis config get "$1" | sed -n 2p | grep .; }
configured masteruser >/dev/null || peer_password=$(configured masterauth)
peer() { call "\${peer_password:-$password}" "$@"; }
`;

/**
 * Replication is asynchronous, so a write that the primary took during the failover would be lost.
 * Writes are therefore paused, once a replica is seen to keep up. If no replica is promoted, the
 * failover is called off and writes resume. If one is, writes stay paused until this server has
 * become its replica. An earlier attempt whose worker died may have done any part of this, or may
 * still be running.
 */
const SENTINEL_FAILOVER = `${DEADLINES}${PEER}name=$(primary_name)
address() { echo $(sentinel get-master-addr-by-name "$name"); }
moved() { next=$(address); set -- $next; [ $# = 2 ] && [ "$next" != "$first" ]; }
under_way() { sentinel master "$name" | sed -n '/^failover-state$/{n;p;}' | grep -qv -e ^reconf -e ^update; }
caught_up() {
  found=
  while read -r key && read -r value; do
    case $key in ip) host=$value ;; port) at=$value ;; flags) flags=$value ;; *-priority)
      case $value,$flags, in 0,* | *,s_down,*) continue ;; esac
      has=$(peer "$host" "$at" info replication </dev/null | field master_repl_offset)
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
  ! under_way || sentinel reset "$(pattern "$name")"
  moved || redis client unpause
} >/dev/null

first=$(address) next=$first
set -- $first
[ $# = 2 ] || fail "Sentinel names no primary: $first"
own=$(redis info) named=$(peer "$1" "$2" info)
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

/**
 * Sentinel never forgets by itself, and counts every Sentinel that it has seen towards a majority.
 * The pod is detached first, or it would be found again. Each Sentinel is reset only once the one
 * before has found the others again, so that they could always fail over.
 */
const FORGET = `${DEADLINES}${PEER}name=$(primary_name)
[ "$STAYPUT_POD_IP" != "$STAYPUT_LOCAL_IP" ] || fail 'it still leads'
ask() { to=$1; shift; call "$sentinel_password" "\${to%:*}" "\${to##*:}" sentinel "$@" 2>/dev/null; }
count() { ask "$1" master "$name" | sed -n "/^$2\\$/{n;p;}" | grep .; }
known=$(sentinel sentinels "$name" | sed 'N;s/\\n/:/' | sed -n '/^ip:/{N;s/^ip://;s/\\nport//;p;}')
own=$sentinel_host:\${sentinel_port:-26379}
count "$own" num-slaves >/dev/null || fail 'Sentinel does not answer'
if [ -n "$STAYPUT_POD_IP" ]; then
  ask "$STAYPUT_POD_IP:\${sentinel_port:-26379}" remove "$name"
  peer "$STAYPUT_POD_IP" "\${port:-6379}" replicaof 127.0.0.1 0
fi >/dev/null 2>&1
set --
for each in $known; do ! count "$each" num-slaves >/dev/null || set -- "$@" "$each"; done
others=$#
has_found() {
  [ "$(count "$1" num-other-sentinels)" -ge $others ] &&
    [ "$(count "$1" num-slaves)" -ge "$(redis info replication | field connected_slaves)" ]
} 2>/dev/null
for each in "$@" "$own"; do
  [ "$(ask "$each" reset "$(pattern "$name")")" = 1 ] || fail "the Sentinel at $each was not reset"
  within 30 has_found "$each" || fail "the Sentinel at $each has not found the others again"
done
`;

export const REDIS_SENTINEL = {
  shell: { setup: SETUP + SENTINEL_SETUP },
  noDowngradeBelow: NO_DOWNGRADE_BELOW,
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
    beforeScaleIn: [script('Sentinel forgets it', FORGET, { runOn: 'Leader' })],
  },
};
