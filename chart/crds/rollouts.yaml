apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouts.stayput.dev
spec:
  group: stayput.dev
  scope: Namespaced
  names:
    kind: Rollout
    plural: rollouts
    shortNames:
      - stay
    singular: rollout
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Updated
          type: string
          jsonPath: .status.progress
        - name: Guarded
          type: string
          jsonPath: .status.conditions[?(@.type=="Guarded")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Reported
          type: date
          jsonPath: .status.reportedAt
          description: When a worker last wrote the status. With no worker alive it stays as it is.
        - name: Message
          type: string
          jsonPath: .status.message
        - name: Blocked
          type: string
          jsonPath: .status.conditions[?(@.type=="DisruptionBlocked")].message
          description: What an eviction or a scale-in waits for.
        - name: Change
          type: string
          jsonPath: .status.change
          priority: 1
        - name: Guard
          type: string
          jsonPath: .status.conditions[?(@.type=="Guarded")].message
          priority: 1
        - name: Lease
          type: string
          jsonPath: .status.workersLease.name
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Shows the rollouts of the workload that owns it, and takes signals for them.
          properties:
            spec:
              type: object
              default: {}
              properties:
                signal:
                  type: object
                  description: A signal for the run. Whether it counted is in status.signals.
                  required:
                    - name
                    - by
                    - id
                    - run
                  properties:
                    name:
                      type: string
                      enum:
                        - pause
                        - resume
                        - advance
                        - abort
                    by:
                      type: string
                      minLength: 1
                      maxLength: 300
                      description: Your own user name, as kubectl auth whoami gives it.
                    id:
                      type: string
                      minLength: 1
                      maxLength: 128
                      description: Any new text. Each ID counts once.
                    run:
                      type: string
                      minLength: 1
                      maxLength: 128
                      description: The status.run that it is meant for.
                    reason:
                      type: string
                      maxLength: 1024
                    step:
                      type: integer
                      minimum: 1
                      description: 'For advance: it counts only at this step.'
                    to:
                      x-kubernetes-int-or-string: true
                      description: 'For advance: go to this count or percent of pods, and wait there.'
            status:
              type: object
              # Without this default, kstatus (in Helm and Flux) would take a new object for a finished one.
              default:
                observedGeneration: -1
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  type: string
                message:
                  type: string
                run:
                  type: string
                  description: The ID of the latest run, for spec.signal.run.
                observedGeneration:
                  type: integer
                  default: -1
                workloadGeneration:
                  type: integer
                  description: The generation of the workload that this status has caught up with.
                conditions:
                  type: array
                  description: Guarded, DisruptionBlocked, and for kstatus Ready, Reconciling and Stalled.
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
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        format: date-time
