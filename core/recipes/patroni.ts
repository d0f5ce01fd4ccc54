import { script } from './script.js';

/** Every Patroni image has Python, and not every one has curl. */
const SETUP = `api() {
  python3 -c '
import base64, http.client, os, ssl, sys
env = os.environ.get
host = env("STAYPUT_LOCAL_IP")
cert = env("PATRONI_RESTAPI_CERTFILE") or env("SSL_RESTAPI_CERTIFICATE_FILE")
key = env("PATRONI_RESTAPI_KEYFILE") or env("SSL_RESTAPI_PRIVATE_KEY_FILE")
headers = {}
try:
    port = int(env("PATRONI_RESTAPI_LISTEN", env("APIPORT", "8008")).rsplit(":", 1)[-1])
    if env("PATRONI_RESTAPI_USERNAME"):
        file = env("PATRONI_RESTAPI_PASSWORD_FILE")
        password = open(file).read().strip() if file else env("PATRONI_RESTAPI_PASSWORD", "")
        login = env("PATRONI_RESTAPI_USERNAME") + ":" + password
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    if cert:
        # It talks to its own pod, whose certificate need not name the IP.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        tls.load_cert_chain(env("PATRONI_CTL_CERTFILE", cert), env("PATRONI_CTL_KEYFILE", key))
        server = http.client.HTTPSConnection(host, port, context=tls)
    else:
        server = http.client.HTTPConnection(host, port)
    server.request(sys.argv[1], sys.argv[2], "".join(sys.argv[3:]) or None, headers)
    reply = server.getresponse()
    print(reply.status, reply.read().decode())
except Exception as error:
    print(error)
    sys.exit(2)
sys.exit({200: 0, 503: 1}.get(reply.status, 2))
' "$@"
}
`;

/** Prints the value at a path of keys in what `api` has printed. In a list, a key is a name. */
const PICK = `pick() {
  python3 -c '
import json, sys
value = json.loads(sys.stdin.read().partition(" ")[2])
for key in sys.argv[1:]:
    if isinstance(value, list):
        value = {each["name"]: each for each in value}
    value = (value or {}).get(key)
print("" if value is None else value)
' "$@" 2>/dev/null
}
own_name() { api GET /patroni | pick patroni name | grep . || echo "\${PATRONI_NAME:-$STAYPUT_POD}"; }
`;

/** With the tag `noloadbalance`, /replica always says no, so the lag comes from /cluster. */
const CAUGHT_UP = `${PICK}status=$(api GET '/replica?lag=1MB') || api GET /leader >/dev/null || {
  [ -n "$(printf %s "$status" | pick tags noloadbalance)" ] && api GET /health >/dev/null &&
    [ "$(api GET /cluster | pick members "$(own_name)" lag)" -le 1048576 ] 2>/dev/null
} || { echo 'it is not a replica within 1 MB'; exit 1; }
`;

/** Patroni turns a candidate down that has the tag `nofailover`, or is not the synchronous standby. */
const SWITCHOVER = `${PICK}switchover() { api POST /switchover "{\\"leader\\": \\"$(own_name)\\"$1}"; }
name=$(STAYPUT_LOCAL_IP=$STAYPUT_SUCCESSOR_IP; api GET /patroni | pick patroni name)
answer=$(switchover ", \\"candidate\\": \\"\${name:-$STAYPUT_SUCCESSOR}\\"") && exit
case $answer in 412*) switchover ;; *) echo "$answer"; exit 1 ;; esac
`;

export const PATRONI = {
  shell: { setup: SETUP },
  noDowngradeBelow: { postgres: ['12', '13', '14', '15', '16', '17', '18', '19'] },
  leader: {
    probe: script('holds the leader lock', 'api GET /leader'),
    handOver: [script('switchover', SWITCHOVER)],
  },
  hooks: {
    precondition: [
      script(
        'the leader is healthy',
        `${PICK}status=$(api GET /health) || { echo 'PostgreSQL is not running on the leader'; exit 1; }
[ "$(printf %s "$status" | pick pause)" != True ] || { echo 'the cluster is paused'; exit 1; }
`,
        { runOn: 'Leader' },
      ),
    ],
    afterReady: [script('has caught up', CAUGHT_UP)],
  },
};
