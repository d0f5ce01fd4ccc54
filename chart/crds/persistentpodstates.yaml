apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: persistentpodstates.stayput.dev
spec:
  group: stayput.dev
  scope: Namespaced
  names:
    kind: PersistentPodState
    plural: persistentpodstates
    singular: persistentpodstate
    shortNames:
      - pins
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Policy
          type: string
          jsonPath: .spec.policy
        - name: Rollout
          type: string
          jsonPath: .spec.rolloutPolicy
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Pods
          type: string
          jsonPath: .status.pods
      schema:
        openAPIV3Schema:
          type: object
          description: The nodes to which the pods of the StatefulSet of this name return.
          properties:
            spec:
              type: object
              properties:
                policy:
                  type: string
                  description: The policy that stayput pin has set.
                  enum:
                    - Preferred
                    - Required
                rolloutPolicy:
                  type: string
                  description: Overrides policy while a rollout lasts.
                  enum:
                    - Preferred
                    - Required
                    - None
            status:
              type: object
              properties:
                pods:
                  type: object
                  description: Pod name to node.
                  additionalProperties:
                    type: string
                unpinned:
                  type: object
                  description: Pod name to the UID of a pod that is not to be recorded.
                  additionalProperties:
                    type: string
