package control

// A DarkZone is a zone whose network has failed. EC2 still launches instances there, and lists them as running.
// Its nodes, old and new, are NotReady, and their pods neither start nor serve.
type DarkZone struct {
	Zone string `json:"zone"`
	// Silent cuts the kubelets off from the API server too. New instances then register
	// no Node, deleted pods never end, and Kubernetes takes its own time to notice.
	Silent bool `json:"silent,omitempty"`
}

// A LoadBalancer has every Node's instance as a target, and sends each a steady stream of requests.
type LoadBalancer struct {
	// DeregistrationDelay is how long a target still gets requests once its Node is
	// deleted, or has the label node.kubernetes.io/exclude-from-external-load-balancers.
	DeregistrationDelay Duration `json:"deregistrationDelay,omitempty"`
	// UnhealthyAfter is how long health checks take to notice a dead target; zero means that they never do.
	UnhealthyAfter Duration `json:"unhealthyAfter,omitempty"`
}

// Traffic is what the load balancer has sent since it was started.
type Traffic struct {
	Requests int `json:"requests"`
	// Lost counts the requests that went to an instance that was terminated or in a dark zone.
	Lost int `json:"lost"`
	// Targets are sorted by instance ID. One that was deregistered is listed until EC2 forgets its instance.
	Targets []Target `json:"targets"`
}

// A Target is one instance behind the load balancer.
type Target struct {
	InstanceID string `json:"instanceID"`
	NodeName   string `json:"nodeName"`
	// InService says that it gets requests now.
	InService bool `json:"inService"`
	Requests  int  `json:"requests"`
	Lost      int  `json:"lost"`
}
