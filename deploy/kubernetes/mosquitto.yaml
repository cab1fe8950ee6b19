apiVersion: apps/v1
kind: Deployment
metadata: {name: mosquitto}
spec:
  replicas: 1
  strategy: {type: Recreate} # two brokers at once would split the clients
  selector: {matchLabels: {app: mosquitto}}
  template:
    metadata: {labels: {app: mosquitto}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1883, fsGroup: 1883, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: mosquitto
          image: eclipse-mosquitto:2.0.22
          # A Secret's files are symbolic links, owned by root. Mosquitto wants plain files of its own.
          command: [sh, -c, "umask 077 && cp /tls/passwords /tls/acl /tmp && exec mosquitto -c /mosquitto/config/mosquitto.conf"]
          ports:
            - {name: mqtts, containerPort: 8883}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /mosquitto/config}
            - {name: tls, mountPath: /tls}
            - {name: tmp, mountPath: /tmp}
          readinessProbe: {tcpSocket: {port: mqtts}, periodSeconds: 3}
          livenessProbe: {tcpSocket: {port: mqtts}, initialDelaySeconds: 10}
      volumes:
        - {name: config, configMap: {name: mosquitto}}
        - {name: tls, secret: {secretName: tls, defaultMode: 0440}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: mosquitto}
spec:
  selector: {app: mosquitto}
  ports:
    - {name: mqtts, port: 8883}
