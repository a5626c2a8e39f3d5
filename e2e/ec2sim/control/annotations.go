package control

// Annotations that the kubelets act on. They can be set and removed at any time.
const (
	// Unready, as "true" on a Node or a pod, makes its Ready condition false.
	Unready = "ec2sim.joiner.sh/unready"
	// ReadyAfter on a pod is how long it takes to become Ready, from the second in which it started.
	ReadyAfter = "ec2sim.joiner.sh/ready-after"
	// StopAfter on a pod is how long its containers take to stop, such as "30s". The grace period cuts it short.
	StopAfter = "ec2sim.joiner.sh/stop-after"
)
