apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2026-03-02T09:15:00Z"
    labels:
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: workers
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: ip-10-0-1-17.us-west-2.compute.internal
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m5.2xlarge
      topology.kubernetes.io/region: us-west-2
      topology.kubernetes.io/zone: us-west-2a
    name: ip-10-0-1-17.us-west-2.compute.internal
    resourceVersion: "48211001"
    uid: 9c1d7e52-3a4b-4f60-8b7c-5d6e7f8091a2
  spec:
    providerID: aws:///us-west-2a/i-0a1b2c3d4e5f60718
  status:
    addresses:
    - address: 10.0.1.17
      type: InternalIP
    allocatable:
      cpu: 7910m
      ephemeral-storage: "18181869946"
      hugepages-2Mi: "0"
      memory: 31163316Ki
      pods: "58"
    capacity:
      cpu: "8"
      ephemeral-storage: 20893676Ki
      hugepages-2Mi: "0"
      memory: 32180148Ki
      pods: "58"
    conditions:
    - lastHeartbeatTime: "2026-03-02T09:15:00Z"
      lastTransitionTime: "2026-03-02T09:15:00Z"
      message: kubelet is posting ready status
      reason: KubeletReady
      status: "True"
      type: Ready
    images:
    - names:
      - registry.example/shop/web:1.42.0
      sizeBytes: 48211907
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.34.1
      operatingSystem: linux
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      karpenter.sh/do-not-disrupt: 30m
      notes: |
        kind: Secret
        spec:
          containers:
          - env: none

        - apiVersion: v1
    creationTimestamp: "2026-03-02T09:15:00Z"
    generateName: web-6d5f8c7b9d-
    labels:
      app: web
      pod-template-hash: 6d5f8c7b9d
    name: web-6d5f8c7b9d-x7k2p
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-6d5f8c7b9d
      uid: 5b0c1f0e-58a1-4a52-9d0e-0c6f1d2e3a41
    resourceVersion: "48211907"
    uid: 0f6a2c34-7d1b-4c8e-b5a9-2e4d6f8a0b1c
  spec:
    containers:
    - args:
      - --port=8080
      env:
      - name: LOG_LEVEL
        value: info
      - name: POD_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      image: registry.example/shop/web:1.42.0
      imagePullPolicy: IfNotPresent
      name: web
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /healthz
          port: 8080
          scheme: HTTP
        periodSeconds: 10
        successThreshold: 1
        timeoutSeconds: 1
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 750m
          memory: 1Gi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-x7k2p
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: ip-10-0-1-17.us-west-2.compute.internal
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: web
    serviceAccountName: web
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-03-02T09:15:00Z"
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-03-02T09:15:00Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-03-02T09:15:00Z"
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-03-02T09:15:00Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-03-02T09:15:00Z"
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        cpu: 750m
        memory: 1Gi
      containerID: containerd://3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a
      image: registry.example/shop/web:1.42.0
      imageID: registry.example/shop/web@sha256:b71cb71cb71cb71cb71cb71cb71cb71cb71cb71cb71cb71cb71cb71cb71cb71c
      lastState: {}
      name: web
      ready: true
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 750m
          memory: 1Gi
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-03-02T09:15:00Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-x7k2p
        readOnly: true
    hostIP: 10.0.1.17
    hostIPs:
    - ip: 10.0.1.17
    phase: Running
    podIP: 10.0.1.88
    podIPs:
    - ip: 10.0.1.88
    qosClass: Burstable
    startTime: "2026-03-02T09:15:00Z"
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    namespace: shop
  spec:
    ports:
    - port: 80
kind: List
metadata:
  resourceVersion: ""
