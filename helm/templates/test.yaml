{{- $command := list "python3" "-m" "trialyard.cli" "internal" "doctor" (printf "%s/%s" .Release.Namespace .Release.Name) }}
{{- $container := dict "resources" .Values.driver.resources "command" $command -}}
# `helm test` runs the checks of `trialyard doctor`.
apiVersion: v1
kind: Pod
metadata:
  {{- include "trialyard.metadata" (list . "doctor") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
spec:
  restartPolicy: Never
  {{- include "trialyard.pod" (dict "root" . "component" "doctor" "container" $container) | indent 2 }}
