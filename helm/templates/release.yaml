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
    {{- include "trialyard.podMetadata" . | indent 4 }}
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
span_ports: {{ toJson .Values.spans.ports }}
schedules:
  {{- range $name, $schedule := .Values.schedules }}
  {{ $name | quote }}: {{ $schedule.cron | quote }}
  {{- else }} {}
  {{- end }}
{{- $ownRay := not .Values.ray.existing.address }}
has_own_ray: {{ $ownRay }}
makes_tokens: {{ or (and $ownRay (not .Values.ray.tokenSecret)) (and .Values.viewer.enabled (not .Values.viewer.tokenSecret)) }}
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
    labels: {{ toJson $trials.labels }}
    annotations: {{ toJson $trials.annotations }}
    user: {{ $trials.user | default nil | toJson }}
    memory_share: {{ $trials.memoryShare }}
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
