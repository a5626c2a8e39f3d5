package metrics

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestOnlyAnInstanceThatNeverHadAPodIsCountedAsWaste(t *testing.T) {
	f := busy(t, "used")
	f.from(pb.Launcher, testType())
	f.launch("lost")
	f.open("idle")
	f.from(pb.Watcher, testPod("agent", "agent", boundTo("idle"), daemon), podDeleted("used"))
	f.from(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: &pb.Instance{Id: "i-inherited", Pool: "general", Offering: spot}}})
	f.wait(15 * time.Minute)
	f.restart(true)
	f.want("unused_cost", `joiner_pool_unused_cost_dollars_total{nodepool="general"} 0`)
	f.wait(15 * time.Minute)
	for _, name := range []string{"used", "inherited", "lost", "idle", "idle"} {
		f.terminate(name)
	}
	f.want("unused_cost", `joiner_pool_unused_cost_dollars_total{nodepool="general"} 0.04`)
	f.from(pb.Watcher, poolDeleted("pool"))
	f.want("unused_cost")
}

// pause pauses the pool, and two classes in it. The world takes a pause only for what has a breaker.
func (f *fixture) pause(length time.Duration) {
	f.world.Breakers["pool"] = &pb.BreakerState{PoolUid: "pool"}
	until := timestamppb.New(f.now.Add(length))
	f.from(pb.Scheduler, &pb.Event{Body: &pb.Event_PoolPaused{PoolPaused: &pb.PoolPause{PoolUid: "pool", Until: until}}})
	for _, class := range []string{"a", "b"} {
		f.world.ClassBreakers[world.ClassKey{PoolUID: "pool", Class: class}] = &pb.BreakerState{PoolUid: "pool", Class: class}
		f.from(pb.Scheduler, &pb.Event{Body: &pb.Event_ClassPaused{ClassPaused: &pb.PoolPause{PoolUid: "pool", Class: class, Until: until}}})
	}
}

func TestAPauseHasASeriesWhileItLasts(t *testing.T) {
	f := opened(t)
	f.want("pool_pauses")
	f.pause(time.Minute)
	f.want("pool_pauses", `joiner_pool_pauses{nodepool="general",scope="class"} 2`, `joiner_pool_pauses{nodepool="general",scope="pool"} 1`)
	f.wait(time.Minute)
	f.want("pool_pauses")
}
