{{- /* Written by test/heavy/chart/write-chart.ts from admission/drain-policy.ts. */}}
{{- with $guard := and (include "stayput.hasPolicies" .) (include "stayput.installation" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}.drain
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - pods/status
  matchConditions:
    - name: is-draining
      expression: object.status.?conditions.orValue([]).exists(each, each.type == 'stayput.dev/draining')
  variables:
    - name: listed
      expression: object.status.conditions.filter(each, each.type == 'stayput.dev/draining')[0].message
    - name: patched
      expression: object.metadata.?annotations[?'stayput.dev/update'].orValue('')
    - name: expired
      expression: dyn(object.metadata).managedFields.exists(each, has(each.time) && timestamp(each.time) >
        timestamp(variables.listed.substring(6, 26)))
  validations:
    - expression: "!object.status.conditions.exists(each, each.type in ['Ready', 'ContainersReady'] &&
        each.status == 'True') || !(object.status.?containerStatuses.orValue([]) +
        object.status.?initContainerStatuses.orValue([])) .exists(each, has(each.containerID) &&
        variables.listed.contains(each.containerID) && (variables.patched.contains(each.containerID)
        || !variables.expired))"
      reason: Forbidden
      message: Stayput keeps this pod out of its Services until its containers have restarted.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}.drain
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  policyName: {{ $guard }}.drain
  validationActions:
    - Deny
{{- end }}
