package disruption

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Clock is the time of one round. It notes each wait that the round finds unfinished, so that an idle scheduler need not look again before.
type Clock struct {
	Now time.Time

	next time.Time
}

// Before reports whether t is still to come.
func (c *Clock) Before(t time.Time) bool {
	if !c.Now.Before(t) {
		return false
	}
	if c.next.IsZero() || t.Before(c.next) {
		c.next = t
	}
	return true
}

// Within reports whether less than a wait has passed since t.
func (c *Clock) Within(t *timestamppb.Timestamp, wait time.Duration) bool {
	return c.Before(t.AsTime().Add(wait))
}

// Protected is model.Protected at this time.
func (c *Clock) Protected(pod *pb.Pod) bool {
	if pod.GetDoNotDisruptFor() != nil { // It notes when the protection ends.
		c.Within(pod.GetStartedAt(), pod.GetDoNotDisruptFor().AsDuration())
	}
	return model.Protected(pod, c.Now)
}

// Next returns when the first of those waits ends, or zero if there was none.
func (c *Clock) Next() time.Time { return c.next }

func (c *Clock) since(t *timestamppb.Timestamp) time.Duration { return c.Now.Sub(t.AsTime()) }
