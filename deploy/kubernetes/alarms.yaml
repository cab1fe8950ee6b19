# Exactly one: it owns the alarm sequence.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: alarms, labels: {runs: halocline}}
spec:
  replicas: 1
  selector: {matchLabels: {app: alarms}}
  template:
    metadata: {labels: {app: alarms}}
    spec:
      containers:
        - name: halocline
          args: [run, alarms]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
          livenessProbe:
            exec: {command: [sh, -c, "find /data/running/alarms-0.alive -newermt '-15 seconds' | grep -q ."]}
            initialDelaySeconds: 30
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
