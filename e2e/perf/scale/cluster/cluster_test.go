package cluster_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/e2e/perf/scale/cluster"
	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var start = time.Date(2026, time.January, 31, 14, 0, 0, 0, time.UTC)

// publish folds events as a reader would have them, at the world's time.
func publish(t testing.TB, w *world.World, publisher pb.Publisher, events ...*pb.Event) {
	t.Helper()
	for chunk := range slices.Chunk(events, 500) {
		var batch pb.Batch
		data, err := proto.Marshal(&pb.Batch{Events: chunk})
		if err == nil {
			err = proto.Unmarshal(data, &batch)
		}
		if err != nil {
			t.Fatal(err)
		}
		w.Apply(pb.Entry{Epoch: "epoch", Sequence: w.Sequence + 1, Time: w.Time, Publisher: publisher, Events: batch.GetEvents()})
	}
}

// running returns a cluster and its world, an hour after Joiner first saw it.
func running(t testing.TB, nodes int) (*cluster.Cluster, *world.World) {
	t.Helper()
	c, err := cluster.New(nodes, start)
	if err != nil {
		t.Fatal(err)
	}
	w := world.New()
	w.Time = start
	for _, source := range []pb.Publisher{pb.Watcher, pb.Launcher} {
		publish(t, w, source, c.Sync(source)...)
	}
	w.Time = start.Add(time.Hour)
	for _, source := range []pb.Publisher{pb.Watcher, pb.Launcher} {
		publish(t, w, source, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}})
	}
	return c, w
}

func TestTheClusterGivesEachKindOfRoundWork(t *testing.T) {
	c, w := running(t, 100)
	publish(t, w, pb.Watcher, c.Churn(1000)...)
	if len(w.Nodes) != 100 || len(w.Instances) != 100 || len(w.Pods) != 100*cluster.PodsPerNode {
		t.Fatalf("it has %d nodes, %d instances and %d pods", len(w.Nodes), len(w.Instances), len(w.Pods))
	}
	if plan := decide.Move(w, decide.DefaultSettings(), w.Time); plan.Move == nil {
		t.Errorf("no move was found: %v", plan.Stays)
	}
	publish(t, w, pb.Watcher, append(c.Burst(300), c.Lone(false), c.Lone(true))...)
	if plan := decide.Decide(w, decide.DefaultSettings(), w.Time); len(plan.Order) != 302 || len(plan.Expected) > 0 {
		t.Errorf("%d of 302 pods have a node, %d of them an open one: %v", len(plan.Order), len(plan.Expected), plan.Refusals)
	}
}
