{{- define "trialyard.job" -}}
{{- $root := first . -}}
{{- $driver := eq (last .) "driver" -}}
{{- $container := dict "resources" $root.Values.driver.resources -}}
{{- if $driver }}
{{- $_ := set $container "ports" (list (dict "name" "metrics" "containerPort" (int $root.Values.metrics.port))) }}
{{- end }}
{{- $lost := list }}
{{- range list "not-ready" "unreachable" }}
{{- $lost = append $lost (dict "key" (print "node.kubernetes.io/" .) "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 30) }}
{{- end }}
backoffLimit: {{ ternary $root.Values.driver.restarts 0 $driver }}
ttlSecondsAfterFinished: {{ int $root.Values.driver.keepSeconds }}
template:
  metadata:
    labels:
      {{- include "trialyard.selector" . | nindent 6 }}
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      {{- if and $driver $root.Values.metrics.annotations }}
      prometheus.io/scrape: "true"
      prometheus.io/port: {{ $root.Values.metrics.port | quote }}
      {{- end }}
  spec:
    restartPolicy: Never
    terminationGracePeriodSeconds: 20
    {{- include "trialyard.pod" (dict "root" $root "component" (last .) "container" $container "tolerations" $lost) | indent 4 }}
{{- end }}

{{- define "trialyard.installation" -}}
{{- $trials := .Values.trials -}}
version: {{ .Chart.AppVersion | quote }}
store: {{ .Values.store.url | quote }}
network_policy: {{ .Values.networkPolicy.enabled }}
settings:
  sandbox: kubernetes
  namespace: {{ include "trialyard.trialNamespace" . | quote }}
  image: {{ $trials.image | default nil | toJson }}
  concurrency: {{ int $trials.maxConcurrency }}
  ray_address: {{ include "trialyard.rayAddress" . | quote }}
  metrics_port: {{ .Values.metrics.port }}
  pods:
    registry: {{ .Values.registry | quote }}
    pull_secrets: {{ toJson $trials.pullSecrets }}
    node_selector: {{ toJson $trials.nodeSelector }}
    tolerations: {{ toJson $trials.tolerations }}
    runtime_class: {{ $trials.runtimeClass | default nil | toJson }}
    priority_class: {{ $trials.priorityClass | default nil | toJson }}
    gpu_resource: {{ $trials.gpuResource | quote }}
    start_seconds: {{ $trials.startSeconds }}
jobs:
  {{- range list "driver" "doctor" }}
  {{ . }}: {{ include "trialyard.job" (list $ .) | fromYaml | toJson }}
  {{- end }}
{{- end -}}

# What `trialyard submit` and `doctor` read. It owns the Jobs that they make, so those go when it does.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trialyard.metadata" (list . "") | nindent 2 }}
data:
  installation.json: |
    {{- include "trialyard.installation" . | fromYaml | toPrettyJson | nindent 4 }}
