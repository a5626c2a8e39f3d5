package replay_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// BenchmarkReplay replays a file in which 50,000 pods come, run and go on 500 nodes, 10,000 at a time.
// Each event has a message of its own, which is the worst case. The target is 200,000 events a second.
func BenchmarkReplay(b *testing.B) {
	const pods, alive, nodes = 50_000, 10_000, 500
	l := replaytest.New(b).FallBack()
	spec := l.World.Pods["uid-web"].GetPod().GetSpec()
	for i := range nodes {
		node := proto.CloneOf(l.World.NodeNamed(replaytest.Node))
		node.Uid, node.Name, node.InstanceId = fmt.Sprint("uid-", i), fmt.Sprint("ip-10-0-0-", i), fmt.Sprint("i-0", i)
		l.Publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: &pb.Instance{Id: node.GetInstanceId(), Pool: "default"}}})
		l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
	}
	uid := func(i int) string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(i*2654435761), i) }
	for i := range pods {
		app := fmt.Sprint("app-", i%100)
		pod := &pb.Pod{
			Uid: uid(i), Namespace: "shop", Name: fmt.Sprintf("%s-%x", app, i), Spec: spec, CreatedAt: timestamppb.New(l.World.Time),
			Labels: map[string]string{"app": app, "pod-template-hash": "5d8f7c9b64"}, Owner: &pb.Owner{Kind: "ReplicaSet", Name: app, Uid: uid(i % 100)},
			Phase: pb.Phase_PHASE_PENDING, Unschedulable: true,
		}
		l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: pod}})
		pod.Unschedulable, pod.NodeName = false, fmt.Sprint("ip-10-0-0-", i%nodes)
		l.Publish(pb.Steward, &pb.Event{Body: &pb.Event_PodBound{PodBound: &pb.Binding{PodUid: uid(i), NodeName: pod.GetNodeName()}}})
		l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}})
		pod.Phase, pod.Ready = pb.Phase_PHASE_RUNNING, true
		l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}})
		if i >= alive {
			l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: uid(i - alive)}}})
		}
	}
	s, events := open(b, l.File()), len(l.Entries)
	l.Entries, l.World = nil, nil

	b.Run("fold", func(b *testing.B) {
		defer reportRate(b, events, cpuTime(b))
		for b.Loop() {
			if w, err := s.At(b.Context(), replay.Point{}); err != nil || w.Sequence != uint64(events) {
				b.Fatalf("it did not reach #%d: %v", events, err)
			}
		}
	})
	b.Run("verify", func(b *testing.B) {
		defer reportRate(b, events, cpuTime(b))
		for b.Loop() {
			if v, err := s.Verify(b.Context(), replay.Range{}); err != nil || v.Events != events || v.Matched != 2 {
				b.Fatalf("got %+v, %v", v, err)
			}
		}
	})
}

// reportRate also goes by the process's own CPU time, which a busy machine changes far less.
func reportRate(b *testing.B, events int, cpuBefore time.Duration) {
	b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64(b.N*events)/(cpuTime(b)-cpuBefore).Seconds(), "events/cpu-s")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
