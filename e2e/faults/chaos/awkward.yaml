# What makes an ordinary day hard. It runs beside the churn throughout, in the pools of workload.yaml.

# Each rollout leaves this one's node looking empty, and the node expires too. Its data is nowhere else.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: local}
spec:
  selector: {matchLabels: {app: local}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  template:
    metadata: {labels: {app: local}, annotations: {ec2sim.joiner.sh/stop-after: 6s}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: local}
      containers:
        - {name: app, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: 500m}}, volumeMounts: [{name: data, mountPath: /data}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
# This one's rollouts race the moves of its nodes.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ebs}
spec:
  replicas: 2
  selector: {matchLabels: {app: ebs}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  template:
    metadata: {labels: {app: ebs}, annotations: {ec2sim.joiner.sh/stop-after: 3s}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: stateful}
      containers:
        - {name: app, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: 500m}}, volumeMounts: [{name: data, mountPath: /data}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: ebs, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ebs}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: ebs}}
---
# One pod after another finishes, for longer than any run.
apiVersion: batch/v1
kind: Job
metadata: {name: batch}
spec:
  completions: 1000
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata: {labels: {app: batch}, annotations: {ec2sim.joiner.sh/finish-after: 10s}}
    spec:
      restartPolicy: Never
      nodeSelector: {karpenter.sh/nodepool: stateful}
      containers:
        - {name: app, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: 100m}}}
---
# No taint moves these, and their pool's budget lets all their nodes go at once when it drifts.
apiVersion: apps/v1
kind: Deployment
metadata: {name: tolerant}
spec:
  replicas: 3
  selector: {matchLabels: {app: tolerant}}
  template:
    metadata: {labels: {app: tolerant}, annotations: {ec2sim.joiner.sh/ready-after: 2s}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: tolerant}
      tolerations: [{operator: Exists}]
      containers:
        - {name: app, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: 1200m}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: tolerant}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: tolerant}}
---
# The fault hostile-pods interrupts this one's node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow}
spec:
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}, annotations: {ec2sim.joiner.sh/stop-after: 15s}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: roaming, example.com/ticket: slow}
      containers:
        - {name: app, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: 500m}}}
