package launcher

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// SQS's limits on one receive.
const (
	maxMessages = 10
	longestPoll = 20 * time.Second
)

// A message is one from the interruption queue.
type message struct {
	receipt string
	notices []*pb.Interruption
	fate    fate
}

// readQueue publishes what the received messages say. Each is deleted in a later
// step, once the world holds it, so a crash in between only has it delivered again.
func (c *Core) readQueue() {
	if c.InterruptionQueue == "" {
		return
	}
	var kept, done []message
	told := map[string]pb.InterruptionKind{}
	for _, m := range c.inbox {
		switch {
		case c.tell(&m, told):
			kept = append(kept, m)
		case m.fate == foreign && c.mayBeLaunching(m):
			// It comes again after the queue's visibility timeout.
		default:
			done = append(done, m)
		}
	}
	c.inbox = kept
	if len(done) > 0 {
		c.perform(&deleteMessages{messages: done})
	}
	if len(c.inbox) == 0 && c.ready(&c.queueJob) {
		c.start(&c.queueJob, &receiveMessages{wait: min(longestPoll, c.CallTimeout/2)})
	}
}

// tell publishes the notices of a message that the world lacks, and reports whether there are any.
func (c *Core) tell(m *message, told map[string]pb.InterruptionKind) (lacking bool) {
	for _, notice := range m.notices {
		id := notice.GetInstanceId()
		state := c.world.Instances[id]
		switch {
		case state == nil && c.world.Ended[id] == nil:
		case state == nil || c.terminating(id) || notice.GetKind() <= state.GetInterruption().GetKind():
			m.fate = cmp.Or(m.fate, ignored)
		case notice.GetKind() <= told[id]:
			lacking = true
		default:
			lacking, m.fate, told[id] = true, published, notice.GetKind()
			if offering := state.GetInstance().GetOffering(); notice.GetKind() == pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING &&
				offering.GetInstanceType() != "" && offering.GetZone() != "" { // an empty field would mark everything
				notice.Mark = &pb.Mark{
					InstanceType: offering.GetInstanceType(), Zone: offering.GetZone(), CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT,
					Class: pb.FailureClass_FAILURE_CLASS_CAPACITY, Code: "SpotInterruption", Until: timestamppb.New(c.now.Add(c.UnavailableFor)),
				}
			}
			c.publish(0, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: notice}})
		}
	}
	if !lacking {
		m.fate = cmp.Or(m.fate, foreign)
	}
	return lacking
}

// mayBeLaunching reports whether a recent message could be about an instance whose launch has no outcome yet.
func (c *Core) mayBeLaunching(m message) bool {
	if len(m.notices) == 0 || c.now.Sub(m.notices[0].GetSentAt().AsTime()).Abs() >= c.CallTimeout {
		return false
	}
	for _, state := range c.world.Launches {
		if state.GetCall() != nil {
			return true
		}
	}
	return false
}

type receiveMessages struct {
	wait time.Duration
	outcome
	messages []message
}

func (t *receiveMessages) finish(c *Core) {
	if t.fault != nil {
		c.retry(&c.queueJob)
		return
	}
	c.inbox = t.messages
	c.repeat(&c.queueJob, 0)
}

type deleteMessages struct {
	messages []message
	outcome
}

// finish ignores a fault: the messages come again, and are then no news.
func (*deleteMessages) finish(*Core) {}
