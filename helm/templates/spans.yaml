{{- with .Values.spans.ports }}
# Where HTTP agents send their spans. A driver declares a port's name only while its run listens there.
apiVersion: v1
kind: Service
metadata:
  {{- include "trialyard.metadata" (list $ "spans") | nindent 2 }}
spec:
  publishNotReadyAddresses: true  # a first turn may come before the kubelet has called its driver ready
  selector:
    {{- include "trialyard.selector" (list $ "driver") | nindent 4 }}
  ports:
    {{- range . }}
    - {name: spans-{{ int . }}, port: {{ int . }}, targetPort: spans-{{ int . }}}
    {{- end }}
{{- end }}
