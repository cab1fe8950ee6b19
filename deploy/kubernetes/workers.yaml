apiVersion: apps/v1
kind: StatefulSet
metadata: {name: worker, labels: {runs: halocline}}
spec:
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers:
        - name: halocline
          args: [run, ingest, detect, locate, views, neuroscale, som, --shard, $(SHARD)/$(SHARDS)]
          env:
            - name: SHARD
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - {name: SHARDS, value: "set from the replica count"}
            - {name: HALOCLINE_WORKERS, value: "2"}
          resources: # for 48 arrays
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 6Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
          # The file is touched only while the broker is there too, so a restart waits far longer than a warning.
          readinessProbe:
            exec: {command: [sh, -c, "find /data/running/detect-$SHARD.alive -newermt '-8 seconds' | grep -q ."]}
            periodSeconds: 3
          livenessProbe:
            exec: {command: [sh, -c, "find /data/running/detect-$SHARD.alive -mmin -5 | grep -q ."]}
            initialDelaySeconds: 300
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
