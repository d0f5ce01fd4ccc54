image:
  # Required. No image is published: build the Dockerfile and push it to a registry of yours.
  repository: ''
  # Default: the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

temporal:
  # HOST:PORT of Temporal's frontend. Empty: the chart runs a Temporal of its own, in one pod.
  address: ''
  # For that pod.
  server:
    image: temporalio/temporal:1.8.3
    # Neither can be changed by an upgrade.
    size: 2Gi
    # Default: the cluster's. If it has none, as on EKS, helm install asks for this.
    storageClass: ''
    # How long the history of a run that has ended is kept.
    retention: 30d
    # A Secret with ca.crt, and a tls.crt and tls.key for <name>-temporal that serve both as server
    # and as client. Default: the chart makes one.
    tlsSecret: ''
    networkPolicy: true
    resources:
      requests: { cpu: 100m, memory: 256Mi }
      limits: { memory: 1Gi }
  namespace: default
  # One queue per cluster.
  taskQueue: stayput
  # The Temporal UI's address, for the links in notifications and Rollout objects.
  uiUrl: ''
  # A Secret with the key api-key. Turns TLS on.
  apiKeySecret: ''
  tls:
    # Setting any of the three below also turns TLS on.
    enabled: false
    # A Secret with ca.crt, for a server whose certificate no public authority signed.
    caSecret: ''
    # A Secret with tls.crt and tls.key, for mTLS.
    clientSecret: ''
    # The name in the server's certificate, if it is not the host of the address.
    serverName: ''

# The namespaces whose workloads the workers may touch. Empty: all of them.
namespaces: []

rights:
  # For exec hooks.
  exec: false
  # For the last lines of a failed container's log. They go to Temporal and into notifications.
  logs: false
  # For pre-pull. Without it, the workers may create pods only as dry runs, which ask admission what
  # a new pod would get. On Kubernetes 1.29 the dry runs need it too.
  createPods: false
  # For `replace --volumes fresh`.
  deleteClaims: false
  # For changing podManagementPolicy or a claim's size: creates and deletes StatefulSets.
  reshape: true

pins:
  # The webhook, and the rights to keep pins. The webhook also keeps a lost pod at its step, and
  # lets Helm enlarge a StatefulSet's claims.
  enabled: true
  port: 9443
  # Where the webhook applies. Default: the namespaces above.
  namespaceSelector: {}
  # A Secret with tls.crt and tls.key for <name>.<namespace>.svc. Default: the chart makes one.
  tlsSecret: ''
  # With tlsSecret: its CA, as PEM. Leave it out if an annotation has it injected, as by
  # cert-manager.
  ca: ''
  annotations: {}

guard:
  # The admission policies and rights with which any workload can be managed. It needs Kubernetes
  # 1.30 or later, and watch.
  enabled: true
  # The task queues on which the activity hooks of a RolloutPolicy may run.
  policyQueues: []

# For `helm test`, which runs `stayput verify`. Each is the flag of that name.
verify:
  node: ''
  skip: []
  fromImage: ''
  toImage: ''

# Adds Rollout objects and RolloutPolicies to Kubernetes' roles view, edit and admin.
aggregateRoles: true

# A Secret whose key url holds the URL to which notifications are posted.
notifyUrlSecret: ''

codec:
  # A ConfigMap with the key codec.mjs. Pass the codec's key through env.
  configMap: ''

# The Prometheus server that checks query.
prometheusUrl: ''
prometheus:
  # Sent with each query, such as X-Scope-OrgID. Anyone who can read the Deployment can read them.
  headers: {}
  # For secret headers: a Secret whose key headers holds lines of "Name: value".
  headersSecret: ''
  # A Secret whose key token holds a bearer token. It may be rotated while the workers run.
  tokenSecret: ''
  # Send the workers' own Kubernetes token instead, for a Prometheus behind kube-rbac-proxy.
  serviceAccountToken: false
  # Accept query results that come with warnings, although they may be partial.
  ignoreWarnings: false
# Whether annotations and labels start runs.
watch: true
# How many rollouts of managed workloads may be at work at once. The others are Queued.
# One that waits, for an approval, a timer or its pods, does not count.
maxRollouts: 20
logLevel: info

replicas: 2
# Use '::' for pods that have only IPv6.
listenHost: 0.0.0.0
# Serves /healthz, /readyz and /metrics.
healthPort: 8080
resources:
  requests: { cpu: 100m, memory: 384Mi }
  limits: { memory: 1Gi }
env: []
podAnnotations: {}
podLabels: {}
# Added to runAsNonRoot and the default seccomp profile.
podSecurityContext: {}
nodeSelector: {}
tolerations: []
priorityClassName: ''
