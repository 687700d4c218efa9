{{- $trials := .Values.trials }}
{{- if $trials.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "trialyard.trialNamespace" . | quote }}
  labels:
    {{- include "trialyard.selector" (list . "") | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ $trials.podSecurity }}
---
{{- end }}
# Owns the trial pods, so they go when it does. `doctor` notes here whether NetworkPolicy is enforced.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trialyard.trialMetadata" (list . "") | nindent 2 }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "trialyard.trialMetadata" (list . "") | nindent 2 }}
spec:
  hard:
    {{- toYaml (merge (dict) $trials.quota (dict (print "requests." $trials.gpuResource) $trials.gpus)) | nindent 4 }}
