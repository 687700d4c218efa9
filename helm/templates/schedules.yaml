{{- if .Values.schedules }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trialyard.metadata" (list . "schedule") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
{{- end }}

{{- range $name, $schedule := .Values.schedules }}
{{- $component := print "schedule-" $name }}
{{- $files := dict "scheduled.sh" ($.Files.Get "files/scheduled.sh") }}
{{- $arguments := $schedule.suites }}
{{- range $number, $agent := $schedule.agents }}
{{- if kindIs "map" $agent }}
{{- $_ := set $files (printf "agent-%d.yaml" $number) (toYaml $agent) }}
{{- $arguments = concat $arguments (list "--agent" (printf "/etc/schedule/agent-%d.yaml" $number)) }}
{{- else }}
{{- $arguments = concat $arguments (list "--agent" $agent) }}
{{- end }}
{{- end }}
{{- range $schedule.secrets }}
{{- $arguments = concat $arguments (list "--secret" .) }}
{{- end }}
{{- $command := list "sh" "/etc/schedule/scheduled.sh" }}
{{- range concat $arguments ($schedule.options | default list) }}
{{- $command = append $command (ternary . (toJson .) (kindIs "string" .) | replace "$" "$$") }}
{{- end }}
{{- $policy := $schedule.policy | default "" }}
{{- if kindIs "map" $policy }}
{{- $_ := set $files "policy.yaml" (toYaml $policy) }}
{{- $policy = "/etc/schedule/policy.yaml" }}
{{- end }}
{{- $container := dict "resources" $.Values.driver.resources "command" $command }}
{{- $volumes := list (dict "name" "schedule" "configMap" (dict "name" (printf "%s-%s" $.Release.Name $component))) }}
{{- $mounts := list (dict "name" "schedule" "mountPath" "/etc/schedule" "readOnly" true) }}
{{- with $schedule.volume }}
{{- $volumes = append $volumes (merge (dict "name" "suites") .) }}
{{- $mounts = append $mounts (dict "name" "suites" "mountPath" "/suites" "readOnly" true) }}
{{- $_ := set $container "workingDir" "/suites" }}
{{- end }}
{{- $env := dict "SCHEDULE" $name "POLICY" $policy "BASELINE" ($schedule.baseline | default "") }}
{{- $_ := set $env "TRIALYARD_RELEASE" (printf "%s/%s" $.Release.Namespace $.Release.Name) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trialyard.metadata" (list $ $component) | nindent 2 }}
data:
  {{- toYaml $files | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "trialyard.metadata" (list $ $component) | nindent 2 }}
spec:
  schedule: {{ $schedule.cron | quote }}
  {{- with $schedule.timeZone }}
  timeZone: {{ . | quote }}
  {{- end }}
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      {{- /* A second try would be a second run, and so a second chance at the gate. */}}
      backoffLimit: 0
      template:
        metadata:
          {{- include "trialyard.podMetadata" (list $ "schedule") | indent 10 }}
        spec:
          restartPolicy: Never
          {{- include "trialyard.pod" (dict "root" $ "component" "schedule" "container" $container "volumes" $volumes "mounts" $mounts "env" $env) | indent 10 }}
{{- end }}
