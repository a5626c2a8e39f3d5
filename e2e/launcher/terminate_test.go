package launcher_test

import (
	"testing"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/service/launcher"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The full listing is too rare here to see the end, so the launcher must ask about the instance itself.
func TestAnInstanceEndsOnceEC2HasTerminatedIt(t *testing.T) {
	a := newAccount(t, func(c *ec2sim.Config) { c.Cloud.ShutdownTime = 1500 * time.Millisecond })
	r := newRig(a, func(s *launcher.Settings) { s.PollInterval = time.Hour })
	r.request("l1", 1, spot, "m5.large")
	id := r.launched("l1").GetId()
	r.publish(r.scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: id}}})
	r.awaitWorld("the termination", func(w *world.World) bool { return w.Ended[id] != nil })
	instances, err := r.sim.Instances(t.Context())
	r.check(err)
	if instances[0].State != control.Terminated {
		t.Errorf("it was published as terminated while EC2 lists it as %s", instances[0].State)
	}
}
