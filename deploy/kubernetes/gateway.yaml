apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gateway, labels: {runs: halocline}}
spec:
  replicas: 1
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      containers:
        - name: halocline
          args: [run, gateway]
          env:
            - {name: HALOCLINE_HTTP_HOST, value: 0.0.0.0}
            - {name: HALOCLINE_TLS_CERT_FILE, value: /tls/server.pem}
            - name: HALOCLINE_VIEWER_TOKEN
              valueFrom: {secretKeyRef: {name: logins, key: HALOCLINE_VIEWER_TOKEN}}
            - name: HALOCLINE_OPERATOR_TOKEN
              valueFrom: {secretKeyRef: {name: logins, key: HALOCLINE_OPERATOR_TOKEN}}
          ports:
            - {name: https, containerPort: 8000}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data} # who is logged in
          # Not /healthz: the console matters most when another service is down.
          readinessProbe: {httpGet: {path: /livez, port: https, scheme: HTTPS}, periodSeconds: 3}
          livenessProbe: {httpGet: {path: /livez, port: https, scheme: HTTPS}, initialDelaySeconds: 30}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app: gateway}
  ports:
    - {name: https, port: 8000}
