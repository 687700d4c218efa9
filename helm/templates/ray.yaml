{{- if not .Values.ray.existing.address }}
{{- $start := list "python3" "-m" "trialyard.cli" "internal" "ray-node" }}
{{- $ready := dict "tcpSocket" (dict "port" 6380) "periodSeconds" 2 }}
{{- $head := dict "resources" .Values.ray.head.resources "readinessProbe" $ready }}
{{- $_ := set $head "command" (concat $start (list "--head" "--port=6379" "--num-cpus=0")) }}
{{- $worker := dict "resources" .Values.ray.workers.resources "readinessProbe" $ready }}
{{- $address := printf "--address=%s" (include "trialyard.rayAddress" .) }}
{{- $_ := set $worker "command" (concat $start (list $address (printf "--num-cpus=%d" (int .Values.ray.workers.cpus)))) }}
{{- if not .Values.ray.tokenSecret }}
{{ include "trialyard.token" (list . "ray" "auth_token") }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "trialyard.metadata" (list . "ray") | nindent 2 }}
spec:
  selector:
    {{- include "trialyard.selector" (list . "head") | nindent 4 }}
  ports:
    - {name: gcs, port: 6379}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trialyard.metadata" (list . "head") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "trialyard.selector" (list . "head") | nindent 6 }}
  template:
    metadata:
      {{- include "trialyard.podMetadata" (list . "head") | indent 6 }}
    spec:
      terminationGracePeriodSeconds: 5
      {{- include "trialyard.pod" (dict "root" . "component" "head" "container" $head) | indent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trialyard.metadata" (list . "worker") | nindent 2 }}
spec:
  replicas: {{ .Values.ray.workers.replicas }}
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "trialyard.selector" (list . "worker") | nindent 6 }}
  template:
    metadata:
      {{- include "trialyard.podMetadata" (list . "worker") | indent 6 }}
    spec:
      terminationGracePeriodSeconds: 5
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "trialyard.selector" (list . "worker") | nindent 14 }}
      {{- include "trialyard.pod" (dict "root" . "component" "worker" "container" $worker) | indent 6 }}
{{- end }}
