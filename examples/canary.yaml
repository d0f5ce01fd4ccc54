# Updates one pod, waits for `stayput advance`, then half, then the rest. A failure rolls back.
target: { kind: StatefulSet, name: cache }
change:
  images: { app: 'cache:2' }
steps: [1, pause, 50%, 1s]
maxUnavailable: 1
onFailure: Rollback
reason: the canary example
