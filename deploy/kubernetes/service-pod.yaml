# What the pods of the workers, the alarm service and the gateway have in common.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each start touches every file, and the history seems restored
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: halocline
          image: halocline
          env:
            - {name: HALOCLINE_CONFIG, value: /config/halocline.toml}
            - name: HALOCLINE_MQTT_PASSWORD
              valueFrom: {secretKeyRef: {name: logins, key: HALOCLINE_MQTT_PASSWORD}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: settings, mountPath: /config}
            - {name: tls, mountPath: /tls}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: settings}}
        - {name: tls, secret: {secretName: tls}}
        - {name: tmp, emptyDir: {}}
