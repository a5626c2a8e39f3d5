package control

// NoticeKind is one of AWS's notices about an instance.
type NoticeKind string

// The kinds of notice. Launches and terminations send state changes by themselves.
const (
	SpotWarning     NoticeKind = "spot-warning"
	Rebalance       NoticeKind = "rebalance"
	ScheduledChange NoticeKind = "scheduled-change"
)

// A Notice becomes a message in the interruption queue. Give a Kind and an InstanceID, or a Body.
type Notice struct {
	Kind       NoticeKind `json:"kind,omitempty"`
	InstanceID string     `json:"instanceID,omitempty"`
	// ReclaimAfter is when EC2 terminates the instance of a spot warning. Zero means two minutes.
	ReclaimAfter Duration `json:"reclaimAfter,omitempty"`
	// Body is sent as it is.
	Body string `json:"body,omitempty"`
}
