{{- $metrics := .Values.metrics }}
# One name for the drivers of all runs: it resolves to the address of each.
apiVersion: v1
kind: Service
metadata:
  {{- include "trialyard.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "trialyard.selector" (list . "driver") | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $metrics.port }}}
{{- if $metrics.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "trialyard.metadata" (list . "") | nindent 2 }}
    {{- with $metrics.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "trialyard.selector" (list . "driver") | nindent 6 }}
  podMetricsEndpoints:
    {{- /* The operator adds a label `endpoint` of its own, which would displace ours. */}}
    - {port: metrics, interval: {{ $metrics.podMonitor.interval }}, honorLabels: true, relabelings: [{action: labeldrop, regex: endpoint}]}
{{- end }}
{{- if $metrics.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "trialyard.metadata" (list . "") | nindent 2 }}
    {{- with $metrics.rules.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "trialyard-trials" (include "trialyard.trialNamespace" .) | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trialyard.metadata" (list . "dashboard") | nindent 2 }}
    {{- with $metrics.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  trialyard.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
