{{/* Most parts take (list $ COMPONENT). */}}

{{- define "trialyard.selector" -}}
app.kubernetes.io/name: trialyard
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "trialyard.metadata" -}}
{{- $root := first . -}}
name: {{ list $root.Release.Name (last .) | compact | join "-" | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "trialyard.selector" . | nindent 2 }}
{{- end }}

{{/* The labels and annotations of any of our own pods. No autoscaler may evict one to save a node. */}}
{{- define "trialyard.podMetadata" -}}
{{- $values := (first .).Values -}}
{{- $annotations := dict -}}
{{- if ne (last .) "viewer" -}}
{{- $annotations = dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" "karpenter.sh/do-not-disrupt" "true" -}}
{{- end -}}
{{- if and (eq (last .) "driver") $values.metrics.annotations -}}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $values.metrics.port)) -}}
{{- end }}
labels: {{ merge (include "trialyard.selector" . | fromYaml) $values.podLabels | toJson }}
annotations: {{ mergeOverwrite $annotations $values.podAnnotations | toJson }}
{{- end }}

{{- define "trialyard.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "trialyard.trialNamespace" -}}
{{- $name := .Values.trials.namespace | default (printf "%s-trials" .Release.Namespace) -}}
{{- if eq $name .Release.Namespace -}}
{{- fail "trials.namespace must not be the release's own: its quota and its deny-all policy would apply to Ray" -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "trialyard.trialMetadata" -}}
{{- $root := first . -}}
name: {{ list $root.Release.Name (last .) | compact | join "-" | quote }}
namespace: {{ include "trialyard.trialNamespace" $root | quote }}
labels:
  {{- include "trialyard.selector" (list $root "") | nindent 2 }}
{{- end }}

{{- define "trialyard.rayAddress" -}}
{{- .Values.ray.existing.address | default (printf "%s-ray:6379" .Release.Name) -}}
{{- end }}

{{- define "trialyard.image" -}}
{{- $name := .Values.image.repository -}}
{{- with .Values.registry | trimSuffix "/" -}}
{{- if not (hasPrefix (printf "%s/" .) $name) -}}
{{- $name = printf "%s/%s" . (regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $name "") -}}
{{- end -}}
{{- end -}}
{{- $name }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end }}

{{/* A Secret with a random value that upgrades keep: (list $ COMPONENT KEY). */}}
{{- define "trialyard.token" -}}
{{- $root := first . -}}
{{- $old := lookup "v1" "Secret" $root.Release.Namespace (printf "%s-%s" $root.Release.Name (index . 1)) -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "trialyard.metadata" (initial .) | nindent 2 }}
data:
  {{ last . }}: {{ dig "data" (last .) (randAlphaNum 48 | b64enc) $old }}
{{- end }}

{{/* The spec of any of our own pods: (dict "root" $ "component" NAME "container" FIELDS).
It may also have "tolerations", "volumes", "mounts" and "env". */}}
{{- define "trialyard.pod" -}}
{{- $values := .root.Values -}}
{{- $release := .root.Release.Name -}}
{{- $viewer := eq .component "viewer" -}}
{{- if $viewer }}
serviceAccountName: {{ $release }}-viewer
automountServiceAccountToken: false
{{- else if eq .component "schedule" }}
serviceAccountName: {{ $release }}-schedule
{{- else }}
serviceAccountName: {{ $release | quote }}
{{- end }}
enableServiceLinks: false
{{- /* The pause container then reaps what Ray and agents leave behind. */}}
shareProcessNamespace: true
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift refuses any user id but those that it gave the namespace. */}}
  {{- $openshift := .root.Capabilities.APIVersions.Has "security.openshift.io/v1" }}
  {{- if and $values.user (not (and $openshift (eq (int $values.user) 1000))) }}
  runAsUser: {{ int $values.user }}
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets:
  {{- range $values.image.pullSecrets }}
  - name: {{ . | quote }}
  {{- else }} []
  {{- end }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson (concat $values.tolerations (.tolerations | default list) | default list) }}
{{- with $values.priorityClass }}
priorityClassName: {{ . | quote }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  - {name: shm, emptyDir: {medium: Memory}}
  {{- with $values.ca.configMap }}
  - name: ca
    configMap: {name: {{ . | quote }}, items: [{key: {{ $values.ca.key | quote }}, path: ca.crt}]}
  - {name: trusted, emptyDir: {}}
  {{- end }}
  {{- range .volumes }}
  - {{ toJson . }}
  {{- end }}
{{- if $values.ca.configMap }}
{{- /* Each variable names one file in place of the public authorities, so that file has to hold them too. */}}
initContainers:
  - name: trust
    image: {{ include "trialyard.image" .root | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    command: [sh, -ec, 'cat "`python3 -m certifi`" /etc/private/ca.crt > /etc/trialyard/ca.crt']
    resources: {{ toJson .container.resources }}
    securityContext:
      {{- include "trialyard.containerSecurity" . | nindent 6 }}
    volumeMounts:
      - {name: ca, mountPath: /etc/private, readOnly: true}
      - {name: trusted, mountPath: /etc/trialyard}
{{- end }}
containers:
  - name: {{ .component }}
    image: {{ include "trialyard.image" .root | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    {{- toYaml .container | nindent 4 }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      {{- include "trialyard.containerSecurity" . | nindent 6 }}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      - {name: shm, mountPath: /dev/shm}
      {{- if $values.ca.configMap }}
      - {name: trusted, mountPath: /etc/trialyard, readOnly: true}
      {{- end }}
      {{- range .mounts }}
      - {{ toJson . }}
      {{- end }}
    envFrom:
      {{- /* Ray's nodes get model keys from each run's driver, and only for that run. */}}
      {{- $own := ternary (append $values.secrets $values.otlp.secret) list (has .component (list "driver" "doctor" "schedule")) }}
      {{- range compact (prepend $own $values.store.secret) }}
      - secretRef: {name: {{ . | quote }}}
      {{- else }} []
      {{- end }}
    env:
      {{- $env := dict "TRIALYARD_STORE" $values.store.url "AWS_ENDPOINT_URL_S3" $values.store.endpoint }}
      {{- $env = merge $env (dict "AWS_DEFAULT_REGION" $values.store.region "OTEL_EXPORTER_OTLP_ENDPOINT" $values.otlp.endpoint) }}
      {{- if $values.ca.configMap }}
      {{- range list "SSL_CERT_FILE" "AWS_CA_BUNDLE" "REQUESTS_CA_BUNDLE" "OTEL_EXPORTER_OTLP_CERTIFICATE" }}
      {{- $_ := set $env . "/etc/trialyard/ca.crt" }}
      {{- end }}
      {{- end }}
      {{- range $name, $value := mergeOverwrite $env $values.env (.env | default dict) }}
      {{- if ne (toString $value) "" }}
      - {name: {{ $name | quote }}, value: {{ $value | toString | quote }}}
      {{- end }}
      {{- end }}
      {{- if $viewer }}
      - name: TRIALYARD_VIEW_TOKEN
        valueFrom:
          secretKeyRef: {name: {{ $values.viewer.tokenSecret | default (printf "%s-viewer" $release) | quote }}, key: token}
      {{- else if ne .component "schedule" }}
      - {name: TRIALYARD_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
      {{- /* See cluster/trialyard/cluster/ray/start_node.py. */}}
      - {name: RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER, value: "0"}
      {{- if and $values.ray.existing.address (not $values.ray.tokenSecret) }}
      - {name: RAY_AUTH_MODE, value: disabled}
      {{- else }}
      - {name: RAY_AUTH_MODE, value: token}
      - name: RAY_AUTH_TOKEN
        valueFrom:
          secretKeyRef: {name: {{ $values.ray.tokenSecret | default (printf "%s-ray" $release) | quote }}, key: auth_token}
      {{- end }}
      {{- end }}
{{- end }}
