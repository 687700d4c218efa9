{{- define "trialyard.runners" -}}
- {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- with .Values.ray.existing }}
{{- if .address }}
- {kind: ServiceAccount, name: {{ .serviceAccount | quote }}, namespace: {{ .namespace | default $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{- /* A Role and its binding: (list METADATA SUBJECTS RULES), each as YAML. */}}
{{- define "trialyard.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey (first . | fromYaml) "namespace") -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- first . | nindent 2 }}
rules: {{ toJson (last .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- first . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ (first . | fromYaml).name | quote }}}
subjects:
  {{- index . 1 | nindent 2 }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trialyard.metadata" (list . "") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}

{{- $core := list "" }}
{{- $own := list .Release.Name }}
{{- $readOurs := dict "apiGroups" $core "resources" (list "configmaps") "resourceNames" $own "verbs" (list "get") }}
{{- $runners := include "trialyard.runners" . }}
{{ include "trialyard.grant" (list (include "trialyard.metadata" (list . "runner")) $runners (list $readOurs)) }}
{{ include "trialyard.grant" (list (include "trialyard.trialMetadata" (list . "runner")) $runners (list
  (dict "apiGroups" $core "resources" (list "pods") "verbs" (list "create" "delete" "get" "list" "watch"))
  (dict "apiGroups" $core "resources" (list "resourcequotas") "verbs" (list "list"))
  (merge (dict "verbs" (list "get" "update")) $readOurs)
)) }}
{{- if .Values.rbac.readNodes }}
{{ include "trialyard.grant" (list (printf "name: %s-%s-nodes" .Release.Namespace .Release.Name) $runners (list
  (dict "apiGroups" $core "resources" (list "nodes") "verbs" (list "get" "list"))
)) }}
{{- end }}
{{- $submitters := .Values.rbac.submitters }}
{{- if .Values.schedules }}
{{- $submitters = append $submitters (dict "kind" "ServiceAccount" "name" (print .Release.Name "-schedule") "namespace" .Release.Namespace) }}
{{- end }}
{{- with $submitters }}
{{ include "trialyard.grant" (list (include "trialyard.metadata" (list $ "submitter")) (toYaml .) (list
  $readOurs
  (dict "apiGroups" (list "batch") "resources" (list "jobs") "verbs" (list "create" "delete" "get"))
  (dict "apiGroups" $core "resources" (list "pods") "verbs" (list "list"))
  (dict "apiGroups" $core "resources" (list "pods/log") "verbs" (list "get"))
)) }}
{{ include "trialyard.grant" (list (include "trialyard.trialMetadata" (list $ "submitter")) (toYaml .) (list $readOurs)) }}
{{- end }}
