import { script } from './script.js';

/** etcdctl's columns differ from one version to the next, so only its named fields are read. */
const SETUP = `export ETCDCTL_API=3
endpoint=\${ETCD_ADVERTISE_CLIENT_URLS%%,*}
host_of() { case $1 in *:*) echo "[$1]" ;; *) echo "$1" ;; esac; }
endpoint=\${endpoint:-http://$(host_of "$STAYPUT_LOCAL_IP"):2379}
password=$ETCD_ROOT_PASSWORD
[ -z "$ETCD_ROOT_PASSWORD_FILE" ] || password=$(cat "$ETCD_ROOT_PASSWORD_FILE")
user=\${ETCDCTL_USER:-\${password:+root:$password}}
case $endpoint in https:*)
  ca=\${ETCDCTL_CACERT:-$ETCD_TRUSTED_CA_FILE}
  [ "$ETCD_AUTO_TLS" != true ] || self_signed=--insecure-skip-tls-verify
  cert=\${ETCDCTL_CERT:-$ETCD_CERT_FILE} key=\${ETCDCTL_KEY:-$ETCD_KEY_FILE} ;;
esac
# etcdctl fails if a flag also comes from the environment.
unset ETCDCTL_ENDPOINTS ETCDCTL_USER ETCDCTL_CACERT ETCDCTL_CERT ETCDCTL_KEY ETCDCTL_WRITE_OUT ETCDCTL_HEX
[ -z "$self_signed" ] || unset ETCDCTL_INSECURE_SKIP_TLS_VERIFY
ctl() {
  etcdctl --endpoints="$endpoint" \${user:+"--user=$user"} \${ca:+"--cacert=$ca"} \\
    \${cert:+"--cert=$cert"} \${key:+"--key=$key"} $self_signed "$@"
}
# One line for each member, such as: ID=1f Name=db-0 PeerURL=http://... IsLearner=false
members() {
  ctl member list --write-out=fields | tr -d '"' | while read -r key _ value; do
    case $key in
      ID) printf '\\nID=%x ' "$value" ;;
      Name | PeerURL | ClientURL | IsLearner) printf '%s=%s ' "$key" "$value" ;;
    esac
  done | grep .
}
member_id() (
  all=\${all:-$(members)}
  for mark in "Name=$1 " "//$(host_of "$2"):" "//$1." "//$1:"; do
    found=$(echo "$all" | grep -F "$mark") && echo "$found" | sed 's/^ID=//; s/ .*//' && exit
  done
)
`;

export const ETCD = {
  shell: { setup: SETUP },
  noDowngradeBelow: { etcd: ['3.3', '3.4', '3.5', '3.6', '3.7'] },
  leader: {
    probe: script(
      'is the leader',
      `status=$(ctl endpoint status --write-out=fields) || exit 2
id_of() { printf %x "$(echo "$status" | sed -n "s/^\\"$1\\" : //p")"; }
id=$(member_id "$STAYPUT_POD" "$STAYPUT_POD_IP")
[ "$(id_of MemberID)" = "$id" ] || { echo "$endpoint is not this pod's own member"; exit 2; }
[ "$(id_of Leader)" = "$id" ]
`,
    ),
    handOver: [
      script(
        'move-leader',
        `ctl move-leader "$(member_id "$STAYPUT_SUCCESSOR" "$STAYPUT_SUCCESSOR_IP")"
`,
      ),
    ],
  },
  hooks: {
    beforeRollout: [
      script(
        'a snapshot, if ETCD_SNAPSHOT_FILE is set',
        `[ -z "$ETCD_SNAPSHOT_FILE" ] || ctl snapshot save "$ETCD_SNAPSHOT_FILE"
`,
      ),
    ],
    precondition: [
      script(
        'every other member is healthy',
        `all=$(members) || exit 1
voters=$(echo "$all" | grep -v -e "^ID=$(member_id "$STAYPUT_POD" "$STAYPUT_POD_IP") " -e ' IsLearner=true ')
unstarted=$(echo "$voters" | grep ^ID= | grep -v ' ClientURL=') && { echo "a member has not started: $unstarted"; exit 1; }
others=$(echo "$voters" | tr ' ' '\\n' | sed -n 's/^ClientURL=//p' | tr '\\n' ,)
[ -z "$others" ] || endpoint=\${others%,}
report=$(ctl endpoint health 2>&1) || { echo "$report" | grep -o '^[^ ]* is unhealthy' || echo "$report"; exit 1; }
`,
      ),
    ],
    afterReady: [script('is healthy', 'ctl endpoint health')],
    beforeScaleIn: [
      script(
        'member remove',
        `all=$(members) || exit 1
id=$(member_id "$STAYPUT_POD" "$STAYPUT_POD_IP")
[ -z "$id" ] || ctl member remove "$id"
`,
        { runOn: 'Leader' },
      ),
    ],
  },
};
