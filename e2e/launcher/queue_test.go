package launcher_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (a *account) notify(notice control.Notice) { a.check(a.sim.Notify(a.t.Context(), notice)) }

func (a *account) awaitEmptyQueue() {
	a.t.Helper()
	a.await("an empty queue", func() bool {
		left, err := a.sim.Messages(a.t.Context())
		a.check(err)
		return len(left) == 0
	})
}

func (r *rig) interruptions() (notices []*pb.Interruption) {
	r.t.Helper()
	info, err := r.env.Bus.Info(r.t.Context())
	r.check(err)
	r.check(r.follower.Await(r.t.Context(), info.Epoch, info.Last))
	r.follower.View(func(*world.World) {
		for _, event := range r.events {
			if notice := event.GetInstanceInterrupted(); notice != nil {
				notices = append(notices, notice)
			}
		}
	})
	return notices
}

// fates returns the count of messages by outcome.
func (r *rig) fates() map[string]float64 {
	families, err := r.env.Registry.Gather()
	r.check(err)
	counts := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "joiner_interruption_messages_total" {
				counts[series.GetLabel()[0].GetValue()] = series.GetCounter().GetValue()
			}
		}
	}
	return counts
}

func TestEachNoticeIsPublishedOnce(t *testing.T) {
	r := newRig(newAccount(t))
	r.request("l1", 1, spot, "m5.large")
	instance := r.launched("l1")
	r.awaitEmptyQueue()
	id, before := instance.GetId(), r.fates()

	for _, kind := range []control.NoticeKind{control.Rebalance, control.ScheduledChange, control.SpotWarning, control.SpotWarning, control.Rebalance} {
		r.notify(control.Notice{Kind: kind, InstanceID: id})
		r.awaitEmptyQueue()
	}
	event := `{"source": %q, "detail-type": %q, "time": "2026-01-01T00:00:00Z", "detail": %s}`
	for _, body := range []string{
		fmt.Sprintf(event, "aws.ec2", "EC2 Spot Instance Interruption Warning", `{"instance-id": "i-0123456789abcdef0"}`),
		fmt.Sprintf(event, "my.app", "EC2 Instance State-change Notification", fmt.Sprintf(`{"instance-id": %q, "state": "stopped"}`, id)),
		fmt.Sprintf(event, "aws.health", "AWS Health Event", `{"service": "RDS"}`),
		fmt.Sprintf(event, "aws.ec2", "EC2 Spot Instance Interruption Warning", `{"instance-id": 7}`),
		"hello", "null", "{}",
	} {
		r.notify(control.Notice{Body: body})
	}
	r.awaitEmptyQueue()

	got := r.interruptions()
	if len(got) != 3 || got[0].GetKind() != pb.InterruptionKind_INTERRUPTION_KIND_REBALANCE || got[0].GetMark() != nil ||
		time.Until(got[1].GetDeadline().AsTime()) < 24*time.Hour ||
		got[2].GetDeadline().AsTime().Sub(got[2].GetSentAt().AsTime()) != 2*time.Minute {
		t.Errorf("published %v", got)
	}
	want := map[string]float64{"published": 3, "ignored": before["ignored"] + 2, "foreign": 3, "malformed": 4}
	if !maps.Equal(r.fates(), want) {
		t.Errorf("counted %v, want %v", r.fates(), want)
	}
	r.follower.View(func(w *world.World) {
		key := world.MarkKey{InstanceType: "m5.large", Zone: instance.GetOffering().GetZone(), CapacityType: spot}
		if len(w.Marks) != 1 || w.Marks[key] == nil || !w.Machine(id).Interrupted() {
			t.Errorf("the world has %v and %v", w.Marks, w.Instances[id])
		}
	})
}

func TestANoticeOutlivesACrash(t *testing.T) {
	r := newRig(newAccount(t, func(c *ec2sim.Config) { c.Cloud.MessageVisibility = 100 * time.Millisecond }))
	r.request("l1", 1, spot, "m5.large")
	id := r.launched("l1").GetId()
	r.awaitEmptyQueue()

	r.inject(control.Fault{Action: "ReceiveMessage", Count: 1, Reply: control.Hold})
	r.inject(control.Fault{Action: "DeleteMessageBatch", Count: 1, Code: "InternalError"})
	r.notify(control.Notice{Kind: control.SpotWarning, InstanceID: id})
	r.await("the receive", func() bool {
		calls := r.calls("ReceiveMessage")
		return calls[len(calls)-1].Reply == control.Hold
	})
	r.stop()
	r.start()
	r.awaitEmptyQueue()
	if got := r.interruptions(); len(got) != 1 || got[0].GetInstanceId() != id {
		t.Errorf("published %v", got)
	}
}

func TestAWarningMayComeBeforeItsLaunchsOutcome(t *testing.T) {
	r := newRig(newAccount(t, func(c *ec2sim.Config) {
		c.Cloud.MessageVisibility, c.Cloud.VisibilityDelay = 50*time.Millisecond, time.Hour
	}))
	r.inject(control.Fault{Action: "CreateFleet", Count: 1, Reply: control.Hold})
	r.request("l1", 1, spot, "m5.large")
	r.await("the call", func() bool { return len(r.live()) == 1 })
	r.awaitEmptyQueue()
	received := len(r.calls("ReceiveMessage"))
	r.notify(control.Notice{Kind: control.SpotWarning, InstanceID: r.live()[0].ID})
	r.await("a second delivery", func() bool { return len(r.calls("ReceiveMessage")) >= received+2 })
	r.check(r.sim.Release(t.Context()))
	if r.awaitEmptyQueue(); len(r.interruptions()) != 1 {
		t.Errorf("published %v", r.interruptions())
	}
}
