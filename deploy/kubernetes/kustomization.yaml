# Needs the two secrets and the image that docs/scaling.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: halocline
resources: [namespace.yaml, mosquitto.yaml, workers.yaml, alarms.yaml, gateway.yaml]

images:
  - {name: halocline, newName: halocline, newTag: local}

# The number of shards. Change it here and apply; `kubectl scale` would not tell the workers.
replicas:
  - {name: worker, count: 3}

configMapGenerator:
  - {name: settings, files: [halocline.toml]}
  - {name: mosquitto, files: [mosquitto.conf]}

patches:
  - {path: service-pod.yaml, target: {labelSelector: runs=halocline}}

replacements:
  - source: {kind: StatefulSet, name: worker, fieldPath: spec.replicas}
    targets:
      - select: {kind: StatefulSet, name: worker}
        fieldPaths: ["spec.template.spec.containers.[name=halocline].env.[name=SHARDS].value"]
