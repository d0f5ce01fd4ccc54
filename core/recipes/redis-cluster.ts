import { DEADLINES, FEW_ATTEMPTS, NO_DOWNGRADE_BELOW, PROBE, REPLICATES, SETUP } from './redis.js';
import { script } from './script.js';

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

/**
 * The slots are checked for the whole scale-in, so that it is held before it has taken any pod. A
 * node that is not forgotten stays listed as failing, and no precondition would pass again.
 */
const FORGET = `${DEADLINES}${FLAGGED}ask() { to=$1; shift; call "$password" "\${to%:*}" "\${to##*:}" "$@" 2>/dev/null; }
nodes=$(redis cluster nodes | grep -E '^[0-9a-f]{40} ') || fail 'CLUSTER NODES has no answer'
id_at() {
  ask "$1:\${port:-6379}" cluster myid | grep -Ex '[0-9a-f]{40}' ||
    echo "$nodes" | grep " $1:[0-9]*@" | cut -d ' ' -f 1 | head -n 1
}
addresses() { grep -v '^[^ ]* :0@' | sed 's/^[^ ]* //; s/@.*//'; }
slots_of() { echo "$nodes" | grep "^$1 " | cut -s -d ' ' -f 9-; }
leaving=$(for ip in $STAYPUT_LEAVING_IPS; do id_at "$ip"; done)
staying=$nodes
for id in $leaving; do staying=$(echo "$staying" | grep -v "^$id "); done
for id in $leaving; do
  primary=$(echo "$nodes" | grep "^$id " | cut -d ' ' -f 1,4 | sed 's/ -$//; s/.* //')
  slots=$(slots_of "\${primary:-none}") found=
  for address in $(echo "$staying" | grep -e "^$primary " -e " $primary " | addresses); do
    ! ask "$address" info replication | grep -qx -e role:master -e master_link_status:up || found=1
  done
  [ -z "$slots" ] || [ -n "$found" ] || fail "no node that stays has a copy of the slots $slots, so move those first"
done

[ -n "$STAYPUT_POD_IP" ] && id=$(id_at "$STAYPUT_POD_IP" | grep .) || exit 0
[ -z "$(slots_of "$id")" ] || fail "it still serves the slots $(slots_of "$id")"
for address in $(echo "$nodes" | grep -v "^$id " | addresses); do
  answer=$(ask "$address" cluster forget "$id")
  case $answer in '' | OK | *'Unknown node'*) ;; *) fail "$address does not forget it: $answer" ;; esac
done
ask "$STAYPUT_POD_IP:\${port:-6379}" cluster reset soft
`;

export const REDIS_CLUSTER = {
  shell: { setup: SETUP },
  noDowngradeBelow: NO_DOWNGRADE_BELOW,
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
    beforeScaleIn: [script('keeps every slot, and is forgotten', FORGET, { runOn: 'Leader' })],
  },
};
