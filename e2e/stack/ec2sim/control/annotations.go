package control

// Annotations that the kubelets act on. They can be set and removed at any time.
const (
	// Unready, as "true" on a Node or a pod, makes its Ready condition false.
	Unready = "ec2sim.joiner.sh/unready"
	// StartAfter on a pod is how long it stays Pending, as for a large image, from the second in which its kubelet took it.
	StartAfter = "ec2sim.joiner.sh/start-after"
	// ReadyAfter on a pod is how long it takes to become Ready, from the second in which it started.
	ReadyAfter = "ec2sim.joiner.sh/ready-after"
	// FinishAfter on a pod is how long it runs before it succeeds, as a Job's does. A pod that restarts Always never finishes.
	FinishAfter = "ec2sim.joiner.sh/finish-after"
	// StopAfter on a pod is how long its containers take to stop, such as "30s". The grace period cuts it short.
	StopAfter = "ec2sim.joiner.sh/stop-after"
	// CNI, as "true" in a DaemonSet's pod template, keeps each new node NotReady until such a pod runs on it.
	CNI = "ec2sim.joiner.sh/cni"
	// SickDevices on a Node is how many of its GPUs or accelerators are not allocatable, such as "1". It overrides the quirk.
	SickDevices = "ec2sim.joiner.sh/sick-devices"
)

// The provisioners that a StorageClass can name.
const (
	// EBS makes volumes that are tied to a zone, and take time to attach and to detach.
	EBS = "ebs.csi.aws.com"
	// EFS makes volumes that any node can mount, and that are never attached.
	EFS = "efs.csi.aws.com"
	// Local makes local volumes, each tied to the host name of the node that kube-scheduler picked.
	Local = "ec2sim.joiner.sh/local"
)
