# A router's spool is on its own volume, which outlives the pod: what did not drain is not lost.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shiphold-router
spec:
  replicas: 2
  serviceName: shiphold-router
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: shiphold-router}
  template:
    metadata:
      labels: {app: shiphold-router}
    spec:
      terminationGracePeriodSeconds: 70  # 5 s to leave the Service, 25 for requests, 25 to drain
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: router
          image: shiphold:0.1.0
          args: [router, -c, /config/shiphold.yaml, --data, /data/router, --host, 0.0.0.0,
                 --port, "8400", --workers, "2", --url, "http://shiphold-analysis:8401",
                 --drain-seconds, "25"]
          env:
            - name: SHIPHOLD_CLIENT_KEY
              valueFrom: {secretKeyRef: {name: shiphold, key: SHIPHOLD_CLIENT_KEY}}
            - name: SHIPHOLD_ADMIN_KEY
              valueFrom: {secretKeyRef: {name: shiphold, key: SHIPHOLD_ADMIN_KEY}}
            - name: KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: shiphold, key: KAFKA_PASSWORD}}
          envFrom:
            - secretRef: {name: shiphold-providers}
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          ports:
            - {name: http, containerPort: 8400}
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
            requests: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: shiphold}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: shiphold-router
spec:
  selector: {app: shiphold-router}
  ports:
    - {name: http, port: 8400, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shiphold-router
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shiphold-router}
