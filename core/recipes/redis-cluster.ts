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

/** A node that is not forgotten stays listed as failing, and no precondition would pass again. */
const FORGET = `${DEADLINES}${FLAGGED}at() { host=$1; shift; call "$password" "$host" "\${port:-6379}" "$@" 2>/dev/null; }
nodes=$(redis cluster nodes | grep -E '^[0-9a-f]{40} ') || fail 'CLUSTER NODES has no answer'
[ -n "$STAYPUT_POD_IP" ] || exit 0
id=$(at "$STAYPUT_POD_IP" cluster myid | grep -Ex '[0-9a-f]{40}') ||
  id=$(echo "$nodes" | grep " $STAYPUT_POD_IP:[0-9]*@" | cut -d ' ' -f 1 | head -n 1)
[ -n "$id" ] || exit 0
primary_in() { cut -d ' ' -f 1,4 | sed 's/ -$//; s/.* //'; }
primary=$(echo "$nodes" | grep "^$id " | primary_in)
slots=$(echo "$nodes" | grep "^\${primary:-none} " | cut -s -d ' ' -f 9-)
has_copy() {
  [ "$(at "$1" cluster nodes | flagged myself | primary_in)" = "$primary" ] &&
    at "$1" info replication | grep -qx -e role:master -e master_link_status:up
}
if [ -n "$slots" ]; then
  found=
  for ip in $STAYPUT_STAYING_IPS; do ! has_copy "$ip" || found=1; done
  [ -n "$found" ] || fail "no pod that stays has a copy of the slots $slots, so move those first"
  [ "$primary" != "$id" ] || fail "it still serves the slots $slots"
fi
for address in $(echo "$nodes" | grep -v -e "^$id " -e '^[^ ]* :0@' | sed 's/^[^ ]* //; s/@.*//'); do
  answer=$(call "$password" "\${address%:*}" "\${address##*:}" cluster forget "$id" 2>/dev/null)
  case $answer in '' | OK | *'Unknown node'*) ;; *) fail "$address does not forget it: $answer" ;; esac
done
at "$STAYPUT_POD_IP" cluster reset soft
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
