apiVersion: apps/v1
kind: Deployment
metadata:
  name: shiphold-collector
spec:
  replicas: 2  # more than the topic has partitions would be idle
  selector:
    matchLabels: {app: shiphold-collector}
  template:
    metadata:
      labels: {app: shiphold-collector}
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: shiphold:0.1.0
          args: [collector, -c, /config/shiphold.yaml, --host, 0.0.0.0, --port, "8402"]
          env:
            - name: KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: shiphold, key: KAFKA_PASSWORD}}
            - name: CLICKHOUSE_PASSWORD
              valueFrom: {secretKeyRef: {name: shiphold, key: CLICKHOUSE_PASSWORD}}
          ports:
            - {name: http, containerPort: 8402}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: shiphold}}
        - {name: tmp, emptyDir: {}}
