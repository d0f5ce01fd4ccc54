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
      schema:
        openAPIV3Schema:
          type: object
          description: Makes Stayput manage the StatefulSets, DaemonSets and Deployments that it selects.
          required:
            - spec
          properties:
            spec:
              type: object
              required:
                - selector
              properties:
                selector:
                  type: object
                  description: Selects workloads by their own labels. An empty one selects all of the namespace's.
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
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                          values:
                            type: array
                            items:
                              type: string
                  # Pruning a mistyped field would leave an empty selector, which selects every workload.
                  x-kubernetes-preserve-unknown-fields: true
                rollout:
                  type: object
                  description: 'The options of their rollouts: a spec without target and change.'
                  x-kubernetes-preserve-unknown-fields: true
