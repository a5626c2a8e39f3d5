package release_test

import (
	"fmt"
	"testing"

	"joiner.sh/joiner/e2e/stack"
)

// Two ways to halve the services, each played both ways, put every pair of publishers on different releases in both orders.
func TestOldAndNewMixed(t *testing.T) {
	for _, old := range [][]stack.Part{
		{stack.Watcher, stack.Scheduler, stack.Metrics},
		{stack.Launcher, stack.Steward, stack.Console},
		{stack.Watcher, stack.Steward, stack.Console},
		{stack.Scheduler, stack.Launcher, stack.Metrics},
	} {
		t.Run(fmt.Sprintf("old %s and %s", old[0], old[1]), func(t *testing.T) {
			r := newRig(t)
			r.startServices(old...)
			pod := r.fallBack()
			large := r.startWeb()
			r.dropBallast()
			r.awaitMoved(large)
			r.checkUndisturbed(pod)
			r.checkUnderstood()
		})
	}
}
