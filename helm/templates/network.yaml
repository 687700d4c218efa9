{{- define "trialyard.rayPeers" -}}
- namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
  podSelector:
    matchLabels:
      {{- include "trialyard.selector" (list . "") | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [viewer, schedule]}
{{- with .Values.ray.existing }}
{{- if .address }}
- namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: {{ .namespace | default $.Release.Namespace | quote }}}
  podSelector:
    matchLabels: {{ toJson .podLabels }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
# Nothing leaves a trial pod, and only Ray comes in, to the sandbox's server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trialyard.trialMetadata" (list . "deny") | nindent 2 }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8642}]
      from:
        {{- include "trialyard.rayPeers" . | nindent 8 }}
        {{- with .Values.networkPolicy.sandboxIngress }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trialyard.trialMetadata" (list . "network") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {trialyard/network: "true"}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector: {}
        {{- range .Values.networkPolicy.dnsAddresses }}
        - ipBlock: {cidr: {{ . | quote }}}
        {{- end }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # A policy sees a packet after the Service has changed its port, and OpenShift's DNS listens on 5353.
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}}]
      ports: [{port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
    {{- with .Values.networkPolicy.sandboxEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
---
# For `doctor`: its listener lets any trial pod in, and its control may go there. So a canary that fails where the
# control succeeds was stopped on its way out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trialyard.trialMetadata" (list . "canary") | nindent 2 }}
spec:
  podSelector:
    matchExpressions:
      - {key: trialyard/canary, operator: In, values: [listener, control]}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {}}]
  egress:
    - to: [{podSelector: {matchLabels: {trialyard/canary: listener}}}]
---
# Ray's ports are open only to Ray. Metrics, and the viewer, which has its token, are open to the cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trialyard.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "trialyard.selector" (list . "") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- include "trialyard.rayPeers" . | nindent 8 }}
    - ports: [{port: metrics}, {port: viewer}]
    {{- if .Values.spans.ports }}
    - from: {{ toJson .Values.spans.from }}
      ports:
        {{- range .Values.spans.ports }}
        - port: spans-{{ int . }}
        {{- end }}
    {{- end }}
{{- end }}
