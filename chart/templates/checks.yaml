{{- /* These fail an install or upgrade before it changes anything. They need to see the cluster. */}}
{{- if include "stayput.seesCluster" . }}

{{- /* An upgrade must not leave a guarded workload behind. Without its guard it would roll out a paused or failed template, and without a worker it would never roll out. */}}
{{- $installation := include "stayput.installation" . }}
{{- $guard := include "stayput.guard" . }}
{{- if and .Release.IsUpgrade (include "stayput.hasPolicies" .) (or (not $guard) .Values.namespaces) }}
{{- if lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" (print $installation ".guard-pods") }}
{{- $left := list }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "Role" "" "").items }}
{{- $isInForce := and .rules (eq (dig "labels" "stayput.dev/guard" "" .metadata) $installation) }}
{{- if and $isInForce (not (and $guard (has .metadata.namespace $.Values.namespaces))) }}
{{- $left = append $left (printf "%s/%s" .metadata.namespace (trimPrefix "stayput-guard-" .metadata.name)) }}
{{- end }}
{{- end }}
{{- if $left }}
{{- fail (printf "With these values no worker would serve these guarded workloads: %s. First run this, which checks that their rollouts are finished and removes the guard: stayput uninstall --guard-name=%s" (join ", " $left) $installation) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* A claim with no class waits for ever, unless there is a default class or a volume with none. */}}
{{- if not (or .Values.temporal.address .Values.temporal.server.storageClass) }}
{{- $claimName := printf "data-%s-0" (include "stayput.temporal.name" .) }}
{{- $claim := (lookup "v1" "PersistentVolumeClaim" .Release.Namespace $claimName).spec | default dict }}
{{- $binds := or $claim.volumeName $claim.storageClassName }}
{{- $classes := list }}
{{- if not $binds }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $classes = append $classes .metadata.name }}
{{- $marks := pick (.metadata.annotations | default dict) "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" }}
{{- if has "true" (values $marks) }}{{ $binds = true }}{{ end }}
{{- end }}
{{- end }}
{{- if not $binds }}
{{- range (lookup "v1" "PersistentVolume" "" "").items }}
{{- if and (not .spec.storageClassName) (eq (dig "status" "phase" "" .) "Available") }}{{ $binds = true }}{{ end }}
{{- end }}
{{- end }}
{{- if not $binds }}
{{- $leftover := ternary "" (printf " An earlier try has left the claim %s with no class, so uninstall that and delete the claim." $claimName) (empty $claim) }}
{{- fail (printf "The cluster has no default StorageClass, so Temporal would get no volume. Set temporal.server.storageClass (the cluster has: %s), or set temporal.address to use a Temporal of yours.%s" (join ", " $classes | default "none") $leftover) }}
{{- end }}
{{- end }}

{{- end }}
