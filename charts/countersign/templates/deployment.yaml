apiVersion: apps/v1
kind: Deployment
metadata: {{- include "countersign.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: 3
  # Gives the Service time to learn of a new pod before an old one goes.
  minReadySeconds: 2
  strategy:
    # On the host's network a new pod cannot start beside the one that it replaces.
    rollingUpdate: {maxSurge: 100%, maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}}
  selector:
    matchLabels: {{- include "countersign.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "countersign.selector" . | fromYaml) (include "countersign.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (include "countersign.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: countersign
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field := list "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "countersign.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "countersign.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - {name: COUNTERSIGN_CONFIG, value: /etc/countersign/config.yaml}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: metrics, containerPort: {{ .Values.ports.metrics }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/countersign, readOnly: true}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: countersign}
              {{- with .Values.privateCA }}{{ if .configMap }}
              - configMap: {name: {{ quote .configMap }}, items: [{key: {{ quote .key }}, path: ca.crt}]}
              {{- end }}{{ end }}
              {{- with .Values.notify.urlSecret }}{{ if .name }}
              - secret: {name: {{ quote .name }}, items: [{key: {{ quote .key }}, path: notify-url}]}
              {{- end }}{{ end }}
              {{- with .Values.prometheus.tokenSecret }}{{ if .name }}
              - secret: {name: {{ quote .name }}, items: [{key: {{ quote .key }}, path: prometheus-token}]}
              {{- end }}{{ end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "countersign.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "countersign.selector" . | nindent 6 }}
{{- end }}
