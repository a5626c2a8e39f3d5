package launcher

import (
	"cmp"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// warningLead is how long before it takes an instance EC2 warns of that.
const warningLead = 2 * time.Minute

// A fate is what became of a message from the queue. It is a metric's label.
type fate string

const (
	published fate = "published"
	ignored   fate = "ignored" // The world knows it already, or it needs no action.
	foreign   fate = "foreign" // it is about something other than this cluster's instances
	malformed fate = "malformed"
)

// envelope is what Joiner reads of an EventBridge event.
type envelope struct {
	Source string          `json:"source"`
	Type   string          `json:"detail-type"`
	Time   time.Time       `json:"time"`
	Detail json.RawMessage `json:"detail"`
}

// parseNotices returns the interruptions in a message's body, or else its fate.
func parseNotices(body string) ([]*pb.Interruption, fate) {
	var e envelope
	if json.Unmarshal([]byte(body), &e) != nil || e.Source == "" || e.Type == "" || timestamppb.New(e.Time).CheckValid() != nil || e.Time.IsZero() {
		return nil, malformed
	}
	switch e.Source + ": " + e.Type {
	case "aws.ec2: EC2 Spot Instance Interruption Warning":
		return e.aboutInstance(pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING)
	case "aws.ec2: EC2 Capacity Reservation Instance Interruption Warning":
		return e.aboutInstance(pb.InterruptionKind_INTERRUPTION_KIND_RESERVATION_WARNING)
	case "aws.ec2: EC2 Instance Rebalance Recommendation":
		return e.aboutInstance(pb.InterruptionKind_INTERRUPTION_KIND_REBALANCE)
	case "aws.ec2: EC2 Instance State-change Notification":
		return e.aboutInstance(pb.InterruptionKind_INTERRUPTION_KIND_UNSPECIFIED)
	case "aws.health: AWS Health Event":
		return e.aboutHealth()
	default:
		return nil, foreign
	}
}

// aboutInstance reads a notice about one instance. If kind is unspecified, the instance's new state decides it.
func (e envelope) aboutInstance(kind pb.InterruptionKind) ([]*pb.Interruption, fate) {
	var detail struct {
		ID    string `json:"instance-id"`
		State string `json:"state"`
	}
	if json.Unmarshal(e.Detail, &detail) != nil || detail.ID == "" {
		return nil, malformed
	}
	notice := &pb.Interruption{InstanceId: detail.ID, SentAt: timestamppb.New(e.Time), Kind: cmp.Or(kind, map[string]pb.InterruptionKind{
		"stopping": pb.InterruptionKind_INTERRUPTION_KIND_STOPPED, "shutting-down": pb.InterruptionKind_INTERRUPTION_KIND_TERMINATED,
		"stopped": pb.InterruptionKind_INTERRUPTION_KIND_STOPPED, "terminated": pb.InterruptionKind_INTERRUPTION_KIND_TERMINATED,
	}[detail.State])}
	switch notice.GetKind() {
	case pb.InterruptionKind_INTERRUPTION_KIND_UNSPECIFIED:
		return nil, ignored
	case pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING, pb.InterruptionKind_INTERRUPTION_KIND_RESERVATION_WARNING:
		notice.Deadline = deadlineAt(e.Time.Add(warningLead))
	default:
	}
	return []*pb.Interruption{notice}, ""
}

func (e envelope) aboutHealth() ([]*pb.Interruption, fate) {
	var detail struct {
		Service  string `json:"service"`
		Category string `json:"eventTypeCategory"`
		Status   string `json:"statusCode"`
		Start    string `json:"startTime"`
		Entities []struct {
			Value string `json:"entityValue"`
		} `json:"affectedEntities"`
	}
	switch {
	case json.Unmarshal(e.Detail, &detail) != nil || detail.Service == "":
		return nil, malformed
	case detail.Service != "EC2" || len(detail.Entities) == 0:
		return nil, foreign
	case detail.Category != "scheduledChange" || detail.Status == "closed":
		return nil, ignored
	}
	var deadline *timestamppb.Timestamp
	if start, err := time.Parse("Mon, 2 Jan 2006 15:04:05 MST", detail.Start); err == nil {
		deadline = deadlineAt(start)
	}
	var notices []*pb.Interruption
	for _, entity := range detail.Entities {
		if entity.Value != "" {
			notices = append(notices, &pb.Interruption{
				InstanceId: entity.Value, Kind: pb.InterruptionKind_INTERRUPTION_KIND_SCHEDULED_CHANGE, Deadline: deadline, SentAt: timestamppb.New(e.Time),
			})
		}
	}
	if len(notices) == 0 {
		return nil, malformed
	}
	return notices, ""
}

// deadlineAt returns nil for a time that is out of a protobuf timestamp's range.
func deadlineAt(t time.Time) *timestamppb.Timestamp {
	if deadline := timestamppb.New(t); deadline.IsValid() {
		return deadline
	}
	return nil
}
