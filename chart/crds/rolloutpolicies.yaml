apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.stayput.dev
spec:
  group: stayput.dev
  scope: Namespaced
  names:
    kind: RolloutPolicy
    plural: rolloutpolicies
    singular: rolloutpolicy
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Priority
          type: integer
          jsonPath: .spec.priority
        - name: Selected
          type: integer
          jsonPath: .status.selected
        - name: Valid
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].message
      schema:
        openAPIV3Schema:
          type: object
          description: Makes Stayput manage the StatefulSets, DaemonSets and Deployments that it selects.
          required:
            - spec
          properties:
            spec:
              # Written by test/heavy/chart/write-chart.ts from admission/policy-schema.ts.
              type: object
              required:
                - selector
              properties:
                selector:
                  type: object
                  description: Selects workloads by their own labels. An empty one selects all of the namespace's
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                            pattern: ^(In|NotIn|Exists|DoesNotExist)$
                          values:
                            type: array
                            items:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                priority:
                  type: integer
                  description: 'Policies that select one workload must differ in this. The higher wins, key by key. Default: 0'
                rollout:
                  type: object
                  description: 'The options of their rollouts: a spec without target and change'
                  properties:
                    strategy:
                      type: string
                      description: 'One of InPlaceIfPossible, InPlaceOnly, Recreate. Default: InPlaceIfPossible'
                      pattern: ^(?i)(InPlaceIfPossible|InPlaceOnly|Recreate)$
                    steps:
                      type: array
                      description: Partitions, pauses and timers. 100% is implied at the end
                      maxItems: 100
                      items:
                        x-kubernetes-int-or-string: true
                        minimum: 0
                        pattern: ^((100|\d{1,2}(\.\d+)?)%|\d{1,9})$|^[Pp][Aa][Uu][Ss][Ee]$|^(\d+(\.\d+)?(ms|s|m|h|d))+$
                    maxUnavailable:
                      x-kubernetes-int-or-string: true
                      description: "Default: the workload's own, else 1"
                      minimum: 1
                      pattern: ^((100|\d{1,2}(\.\d+)?)%|\d{1,9})$
                    minReady:
                      type: string
                      description: "Default: the workload's minReadySeconds"
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                    timeout:
                      type: string
                      description: Per blocked wait, and per pod beyond its grace period
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                    onFailure:
                      type: string
                      description: One of Pause, Rollback. Whether a failure stalls the rollout, or rolls it back
                      pattern: ^(?i)(Pause|Rollback)$
                    pin:
                      type: string
                      description: 'One of Preferred, Required, None. Default: Preferred where pins are installed'
                      pattern: ^(?i)(Preferred|Required|None)$
                    liveAnnotations:
                      type: array
                      description: Annotations that may change with no restart
                      maxItems: 5000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                    restartAnnotations:
                      type: array
                      description: Annotations that need every container restarted
                      maxItems: 5000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                    skipInit:
                      type: array
                      description: Init containers that need not run again for a new image
                      maxItems: 5000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                    keepEmptyDirs:
                      type: array
                      description: Containers that may restart for new config with their emptyDirs as they are
                      maxItems: 5000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                    restartInPlace:
                      type: boolean
                      description: May restart a container by its digest
                    allowOwned:
                      type: boolean
                      description: Go on although an operator controls it
                    allowRemoval:
                      type: boolean
                      description: Go on although the change removes a DaemonSet's pods from some nodes, all at once
                    order:
                      type: object
                      description: Pods, nodes or key=value labels to take first and last, and a node label to go by
                      properties:
                        first:
                          type: array
                          maxItems: 5000
                          items:
                            type: string
                            minLength: 1
                            maxLength: 1024
                        last:
                          type: array
                          maxItems: 5000
                          items:
                            type: string
                            minLength: 1
                            maxLength: 1024
                        by:
                          type: string
                          minLength: 1
                          maxLength: 1024
                      x-kubernetes-preserve-unknown-fields: true
                    skip:
                      type: array
                      description: Pods or nodes to leave out
                      maxItems: 5000
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    after:
                      type: array
                      description: Workloads of the namespace that must be up to date first
                      maxItems: 50
                      items:
                        type: string
                        maxLength: 300
                        pattern: ^((statefulset|sts|daemonset|ds|deployment|deploy)\/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    windows:
                      type: array
                      description: 'The times at which pods may be started. Default: any'
                      maxItems: 20
                      items:
                        type: object
                        required:
                          - from
                          - to
                        properties:
                          days:
                            type: array
                            minItems: 1
                            maxItems: 7
                            items:
                              type: string
                              description: One of Mon, Tue, Wed, Thu, Fri, Sat, Sun
                              pattern: ^(?i)(Mon|Tue|Wed|Thu|Fri|Sat|Sun)$
                          from:
                            type: string
                            pattern: ^([01]\d|2[0-3]):[0-5]\d$
                          to:
                            type: string
                            pattern: ^(([01]\d|2[0-3]):[0-5]\d|24:00)$
                          timeZone:
                            type: string
                            minLength: 1
                            maxLength: 1024
                        x-kubernetes-preserve-unknown-fields: true
                    prePull:
                      type: boolean
                      description: Pull new images before any pod goes down
                    drain:
                      type: string
                      description: 'From leaving its Services to a restart. Default: 1s, 0s with preStop, 5s with the readiness gate'
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                    hooks:
                      type: object
                      description: What to run around each pod, and around the rollout
                      properties:
                        beforeUpdate:
                          type: array
                          maxItems: 10
                          items:
                            type: object
                            properties:
                              http:
                                type: object
                                required:
                                  - port
                                properties:
                                  port:
                                    x-kubernetes-int-or-string: true
                                  path:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                    pattern: ^\/[!-~]*$
                                  method:
                                    type: string
                                    description: One of GET, POST, PUT, PATCH, DELETE
                                    pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                  scheme:
                                    type: string
                                    description: One of HTTP, HTTPS
                                    pattern: ^(?i)(HTTP|HTTPS)$
                                  headers:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^[ -~]*$
                                  body:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    minItems: 1
                                    items:
                                      type: string
                                  script:
                                    type: string
                                    description: Run by sh, after shell.setup
                                    minLength: 1
                                    maxLength: 16384
                                    pattern: ^[^\0]*$
                                  container:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                x-kubernetes-preserve-unknown-fields: true
                              activity:
                                type: object
                                required:
                                  - name
                                  - taskQueue
                                properties:
                                  name:
                                    type: string
                                  taskQueue:
                                    type: string
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                type: string
                                description: Shown in plans, messages and the history
                                minLength: 1
                                maxLength: 60
                              runOn:
                                type: string
                                description: 'One of Pod, Leader, Successor. Default: Pod'
                                pattern: ^(?i)(Pod|Leader|Successor)$
                              timeout:
                                type: string
                                description: "For all attempts together. Default: the rollout's"
                                pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                              retries:
                                type: integer
                                description: 'Default: as many as fit in the timeout'
                                minimum: 0
                                maximum: 9007199254740991
                            x-kubernetes-preserve-unknown-fields: true
                        afterReady:
                          type: array
                          maxItems: 10
                          items:
                            type: object
                            properties:
                              http:
                                type: object
                                required:
                                  - port
                                properties:
                                  port:
                                    x-kubernetes-int-or-string: true
                                  path:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                    pattern: ^\/[!-~]*$
                                  method:
                                    type: string
                                    description: One of GET, POST, PUT, PATCH, DELETE
                                    pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                  scheme:
                                    type: string
                                    description: One of HTTP, HTTPS
                                    pattern: ^(?i)(HTTP|HTTPS)$
                                  headers:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^[ -~]*$
                                  body:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    minItems: 1
                                    items:
                                      type: string
                                  script:
                                    type: string
                                    description: Run by sh, after shell.setup
                                    minLength: 1
                                    maxLength: 16384
                                    pattern: ^[^\0]*$
                                  container:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                x-kubernetes-preserve-unknown-fields: true
                              activity:
                                type: object
                                required:
                                  - name
                                  - taskQueue
                                properties:
                                  name:
                                    type: string
                                  taskQueue:
                                    type: string
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                type: string
                                description: Shown in plans, messages and the history
                                minLength: 1
                                maxLength: 60
                              runOn:
                                type: string
                                description: 'One of Pod, Leader, Successor. Default: Pod'
                                pattern: ^(?i)(Pod|Leader|Successor)$
                              timeout:
                                type: string
                                description: "For all attempts together. Default: the rollout's"
                                pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                              retries:
                                type: integer
                                description: 'Default: as many as fit in the timeout'
                                minimum: 0
                                maximum: 9007199254740991
                            x-kubernetes-preserve-unknown-fields: true
                        beforeRollout:
                          type: array
                          description: Once, before the first pod
                          maxItems: 10
                          items:
                            type: object
                            properties:
                              http:
                                type: object
                                required:
                                  - port
                                properties:
                                  port:
                                    x-kubernetes-int-or-string: true
                                  path:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                    pattern: ^\/[!-~]*$
                                  method:
                                    type: string
                                    description: One of GET, POST, PUT, PATCH, DELETE
                                    pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                  scheme:
                                    type: string
                                    description: One of HTTP, HTTPS
                                    pattern: ^(?i)(HTTP|HTTPS)$
                                  headers:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^[ -~]*$
                                  body:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    minItems: 1
                                    items:
                                      type: string
                                  script:
                                    type: string
                                    description: Run by sh, after shell.setup
                                    minLength: 1
                                    maxLength: 16384
                                    pattern: ^[^\0]*$
                                  container:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                x-kubernetes-preserve-unknown-fields: true
                              activity:
                                type: object
                                required:
                                  - name
                                  - taskQueue
                                properties:
                                  name:
                                    type: string
                                  taskQueue:
                                    type: string
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                type: string
                                description: Shown in plans, messages and the history
                                minLength: 1
                                maxLength: 60
                              runOn:
                                type: string
                                description: 'One of Pod, Leader, Successor. Default: Pod'
                                pattern: ^(?i)(Pod|Leader|Successor)$
                              timeout:
                                type: string
                                description: "For all attempts together. Default: the rollout's"
                                pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                              retries:
                                type: integer
                                description: 'Default: as many as fit in the timeout'
                                minimum: 0
                                maximum: 9007199254740991
                            x-kubernetes-preserve-unknown-fields: true
                        afterRollout:
                          type: array
                          description: Once, after any ending
                          maxItems: 10
                          items:
                            type: object
                            properties:
                              http:
                                type: object
                                required:
                                  - port
                                properties:
                                  port:
                                    x-kubernetes-int-or-string: true
                                  path:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                    pattern: ^\/[!-~]*$
                                  method:
                                    type: string
                                    description: One of GET, POST, PUT, PATCH, DELETE
                                    pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                  scheme:
                                    type: string
                                    description: One of HTTP, HTTPS
                                    pattern: ^(?i)(HTTP|HTTPS)$
                                  headers:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^[ -~]*$
                                  body:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    minItems: 1
                                    items:
                                      type: string
                                  script:
                                    type: string
                                    description: Run by sh, after shell.setup
                                    minLength: 1
                                    maxLength: 16384
                                    pattern: ^[^\0]*$
                                  container:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                x-kubernetes-preserve-unknown-fields: true
                              activity:
                                type: object
                                required:
                                  - name
                                  - taskQueue
                                properties:
                                  name:
                                    type: string
                                  taskQueue:
                                    type: string
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                type: string
                                description: Shown in plans, messages and the history
                                minLength: 1
                                maxLength: 60
                              runOn:
                                type: string
                                description: 'One of Pod, Leader, Successor. Default: Pod'
                                pattern: ^(?i)(Pod|Leader|Successor)$
                              timeout:
                                type: string
                                description: "For all attempts together. Default: the rollout's"
                                pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                              retries:
                                type: integer
                                description: 'Default: as many as fit in the timeout'
                                minimum: 0
                                maximum: 9007199254740991
                            x-kubernetes-preserve-unknown-fields: true
                        beforeScaleIn:
                          type: array
                          description: For each pod that a managed StatefulSet scales away
                          maxItems: 10
                          items:
                            type: object
                            properties:
                              http:
                                type: object
                                required:
                                  - port
                                properties:
                                  port:
                                    x-kubernetes-int-or-string: true
                                  path:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                    pattern: ^\/[!-~]*$
                                  method:
                                    type: string
                                    description: One of GET, POST, PUT, PATCH, DELETE
                                    pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                  scheme:
                                    type: string
                                    description: One of HTTP, HTTPS
                                    pattern: ^(?i)(HTTP|HTTPS)$
                                  headers:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^[ -~]*$
                                  body:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    minItems: 1
                                    items:
                                      type: string
                                  script:
                                    type: string
                                    description: Run by sh, after shell.setup
                                    minLength: 1
                                    maxLength: 16384
                                    pattern: ^[^\0]*$
                                  container:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                x-kubernetes-preserve-unknown-fields: true
                              activity:
                                type: object
                                required:
                                  - name
                                  - taskQueue
                                properties:
                                  name:
                                    type: string
                                  taskQueue:
                                    type: string
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                type: string
                                description: Shown in plans, messages and the history
                                minLength: 1
                                maxLength: 60
                              runOn:
                                type: string
                                description: 'One of Pod, Leader, Successor. Default: Pod'
                                pattern: ^(?i)(Pod|Leader|Successor)$
                              timeout:
                                type: string
                                description: "For all attempts together. Default: the rollout's"
                                pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                              retries:
                                type: integer
                                description: 'Default: as many as fit in the timeout'
                                minimum: 0
                                maximum: 9007199254740991
                            x-kubernetes-preserve-unknown-fields: true
                        precondition:
                          type: array
                          description: Must pass right before each pod goes down
                          maxItems: 10
                          items:
                            type: object
                            properties:
                              http:
                                type: object
                                required:
                                  - port
                                properties:
                                  port:
                                    x-kubernetes-int-or-string: true
                                  path:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                    pattern: ^\/[!-~]*$
                                  method:
                                    type: string
                                    description: One of GET, POST, PUT, PATCH, DELETE
                                    pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                  scheme:
                                    type: string
                                    description: One of HTTP, HTTPS
                                    pattern: ^(?i)(HTTP|HTTPS)$
                                  headers:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^[ -~]*$
                                  body:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    minItems: 1
                                    items:
                                      type: string
                                  script:
                                    type: string
                                    description: Run by sh, after shell.setup
                                    minLength: 1
                                    maxLength: 16384
                                    pattern: ^[^\0]*$
                                  container:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                x-kubernetes-preserve-unknown-fields: true
                              activity:
                                type: object
                                required:
                                  - name
                                  - taskQueue
                                properties:
                                  name:
                                    type: string
                                  taskQueue:
                                    type: string
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                type: string
                                description: Shown in plans, messages and the history
                                minLength: 1
                                maxLength: 60
                              runOn:
                                type: string
                                description: 'One of Pod, Leader, Successor. Default: Pod'
                                pattern: ^(?i)(Pod|Leader|Successor)$
                              timeout:
                                type: string
                                description: "For all attempts together. Default: the rollout's"
                                pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                              retries:
                                type: integer
                                description: 'Default: as many as fit in the timeout'
                                minimum: 0
                                maximum: 9007199254740991
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    leader:
                      type: object
                      description: Followers go first, and each leader hands over
                      properties:
                        probe:
                          type: object
                          description: Passes only on a leader
                          properties:
                            http:
                              type: object
                              required:
                                - port
                              properties:
                                port:
                                  x-kubernetes-int-or-string: true
                                path:
                                  type: string
                                  minLength: 1
                                  maxLength: 1024
                                  pattern: ^\/[!-~]*$
                                method:
                                  type: string
                                  description: One of GET, POST, PUT, PATCH, DELETE
                                  pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                scheme:
                                  type: string
                                  description: One of HTTP, HTTPS
                                  pattern: ^(?i)(HTTP|HTTPS)$
                                headers:
                                  type: object
                                  additionalProperties:
                                    type: string
                                    pattern: ^[ -~]*$
                                body:
                                  type: string
                              x-kubernetes-preserve-unknown-fields: true
                            exec:
                              type: object
                              properties:
                                command:
                                  type: array
                                  minItems: 1
                                  items:
                                    type: string
                                script:
                                  type: string
                                  description: Run by sh, after shell.setup
                                  minLength: 1
                                  maxLength: 16384
                                  pattern: ^[^\0]*$
                                container:
                                  type: string
                                  minLength: 1
                                  maxLength: 1024
                              x-kubernetes-preserve-unknown-fields: true
                            activity:
                              type: object
                              required:
                                - name
                                - taskQueue
                              properties:
                                name:
                                  type: string
                                taskQueue:
                                  type: string
                                input:
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-preserve-unknown-fields: true
                            name:
                              type: string
                              description: Shown in plans, messages and the history
                              minLength: 1
                              maxLength: 60
                            runOn:
                              type: string
                              description: 'One of Pod, Leader, Successor. Default: Pod'
                              pattern: ^(?i)(Pod|Leader|Successor)$
                            timeout:
                              type: string
                              description: "For all attempts together. Default: the rollout's"
                              pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                            retries:
                              type: integer
                              description: 'Default: as many as fit in the timeout'
                              minimum: 0
                              maximum: 9007199254740991
                          x-kubernetes-preserve-unknown-fields: true
                        shard:
                          type: object
                          description: Prints the name of the pod's shard
                          properties:
                            http:
                              type: object
                              required:
                                - port
                              properties:
                                port:
                                  x-kubernetes-int-or-string: true
                                path:
                                  type: string
                                  minLength: 1
                                  maxLength: 1024
                                  pattern: ^\/[!-~]*$
                                method:
                                  type: string
                                  description: One of GET, POST, PUT, PATCH, DELETE
                                  pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                scheme:
                                  type: string
                                  description: One of HTTP, HTTPS
                                  pattern: ^(?i)(HTTP|HTTPS)$
                                headers:
                                  type: object
                                  additionalProperties:
                                    type: string
                                    pattern: ^[ -~]*$
                                body:
                                  type: string
                              x-kubernetes-preserve-unknown-fields: true
                            exec:
                              type: object
                              properties:
                                command:
                                  type: array
                                  minItems: 1
                                  items:
                                    type: string
                                script:
                                  type: string
                                  description: Run by sh, after shell.setup
                                  minLength: 1
                                  maxLength: 16384
                                  pattern: ^[^\0]*$
                                container:
                                  type: string
                                  minLength: 1
                                  maxLength: 1024
                              x-kubernetes-preserve-unknown-fields: true
                            activity:
                              type: object
                              required:
                                - name
                                - taskQueue
                              properties:
                                name:
                                  type: string
                                taskQueue:
                                  type: string
                                input:
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-preserve-unknown-fields: true
                            name:
                              type: string
                              description: Shown in plans, messages and the history
                              minLength: 1
                              maxLength: 60
                            runOn:
                              type: string
                              description: 'One of Pod, Leader, Successor. Default: Pod'
                              pattern: ^(?i)(Pod|Leader|Successor)$
                            timeout:
                              type: string
                              description: "For all attempts together. Default: the rollout's"
                              pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                            retries:
                              type: integer
                              description: 'Default: as many as fit in the timeout'
                              minimum: 0
                              maximum: 9007199254740991
                          x-kubernetes-preserve-unknown-fields: true
                        handOver:
                          type: array
                          description: 'Empty: a leader goes last, and is restarted as it is'
                          maxItems: 10
                          items:
                            type: object
                            properties:
                              http:
                                type: object
                                required:
                                  - port
                                properties:
                                  port:
                                    x-kubernetes-int-or-string: true
                                  path:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                    pattern: ^\/[!-~]*$
                                  method:
                                    type: string
                                    description: One of GET, POST, PUT, PATCH, DELETE
                                    pattern: ^(?i)(GET|POST|PUT|PATCH|DELETE)$
                                  scheme:
                                    type: string
                                    description: One of HTTP, HTTPS
                                    pattern: ^(?i)(HTTP|HTTPS)$
                                  headers:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^[ -~]*$
                                  body:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    minItems: 1
                                    items:
                                      type: string
                                  script:
                                    type: string
                                    description: Run by sh, after shell.setup
                                    minLength: 1
                                    maxLength: 16384
                                    pattern: ^[^\0]*$
                                  container:
                                    type: string
                                    minLength: 1
                                    maxLength: 1024
                                x-kubernetes-preserve-unknown-fields: true
                              activity:
                                type: object
                                required:
                                  - name
                                  - taskQueue
                                properties:
                                  name:
                                    type: string
                                  taskQueue:
                                    type: string
                                  input:
                                    x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                type: string
                                description: Shown in plans, messages and the history
                                minLength: 1
                                maxLength: 60
                              runOn:
                                type: string
                                description: 'One of Pod, Leader, Successor. Default: Pod'
                                pattern: ^(?i)(Pod|Leader|Successor)$
                              timeout:
                                type: string
                                description: "For all attempts together. Default: the rollout's"
                                pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                              retries:
                                type: integer
                                description: 'Default: as many as fit in the timeout'
                                minimum: 0
                                maximum: 9007199254740991
                            x-kubernetes-preserve-unknown-fields: true
                        pauseBefore:
                          type: boolean
                          description: Wait for advance before the first hand-over
                      x-kubernetes-preserve-unknown-fields: true
                    shell:
                      type: object
                      description: What all script hooks share
                      properties:
                        container:
                          type: string
                          minLength: 1
                          maxLength: 1024
                        env:
                          type: object
                          description: Overrides the container's own variables. Not for secrets
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        setup:
                          type: string
                          description: Runs before each script
                          minLength: 1
                          maxLength: 16384
                          pattern: ^[^\0]*$
                      x-kubernetes-preserve-unknown-fields: true
                    rollback:
                      type: string
                      description: 'One of Allowed, Never. Default: Allowed'
                      pattern: ^(?i)(Allowed|Never)$
                    noDowngradeBelow:
                      type: object
                      description: "By a part of an image's name: the versions whose data no earlier one can read"
                      additionalProperties:
                        type: array
                        maxItems: 5000
                        items:
                          type: string
                          pattern: ^\d{1,4}(\.\d{1,4}){0,2}$
                    recipe:
                      type: string
                      description: One of redis-sentinel, redis-cluster, etcd, patroni. The options for a known system
                      pattern: ^(?i)(redis-sentinel|redis-cluster|etcd|patroni)$
                    checks:
                      type: array
                      description: Judged through timed steps
                      maxItems: 20
                      items:
                        type: object
                        required:
                          - name
                          - query
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 1024
                          query:
                            type: string
                            minLength: 1
                            maxLength: 16384
                          min:
                            type: number
                          max:
                            type: number
                        x-kubernetes-preserve-unknown-fields: true
                    reason:
                      type: string
                      description: Free text, shown in history
                      maxLength: 1024
                    group:
                      type: string
                      description: Workloads of one group are updated one at a time
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                selected:
                  type: integer
                  description: How many workloads it selects.
                workloads:
                  type: array
                  description: The first 200 of them, such as sts/cache.
                  items:
                    type: string
                conditions:
                  type: array
                  description: Valid says whether workers can use its options.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
