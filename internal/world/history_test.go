package world_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// pooled returns a log with one pool, which has node n.
func pooled() *log {
	l := newLog()
	l.say(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: &pb.Instance{Id: "i", Pool: "default"}}})
	l.say(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: &pb.Pool{Uid: "pool", Name: "default"}}}, node("n", "n", "i"))
	return l
}

// runs reports a pod of one CPU on node n.
func (l *log) runs(uid, kind, hash string, change func(*pb.Pod)) {
	event := pod(uid, "n")
	p := event.GetPodUpdated()
	p.Owner, p.StartedAt, p.Spec = &pb.Owner{Kind: kind}, l.in(0), &pb.PodSpec{Hash: hash, Requests: &pb.Resources{CpuMilli: 1000}}
	if change != nil {
		change(p)
	}
	l.say(pb.Watcher, event)
}

func succeeds(p *pb.Pod) { p.Phase = pb.Phase_PHASE_SUCCEEDED }

func TestAPoolRemembersADayOfItsLastingLoad(t *testing.T) {
	l := pooled()
	for _, kind := range []string{"ReplicaSet", "StatefulSet", "Job", "DaemonSet"} {
		l.runs(kind, kind, "h", nil)
	}
	l.runs("terminating", "ReplicaSet", "h", func(p *pb.Pod) { p.Deleting = true })
	for range 3 * 200 {
		l.wait(world.LoadInterval / 3)
	}
	loads := l.Histories["pool"].GetLoads()
	expect(t, "the oldest sample's age", l.now.Sub(loads[0].GetAt().AsTime()), 99*world.LoadInterval)
	expect(t, "samples", len(loads), 100)
	expect(t, "CPU", loads[0].GetRequested().GetCpuMilli(), 2000)
}

func TestOnlyAPodThatRanToItsEndHasARunTime(t *testing.T) {
	l := pooled()
	for name, end := range map[string]func(*pb.Pod){
		"succeeded": succeeds,
		"failed":    func(p *pb.Pod) { p.Phase = pb.Phase_PHASE_FAILED },
		"stopped":   func(p *pb.Pod) { p.Phase, p.Deleting = pb.Phase_PHASE_SUCCEEDED, true },
	} {
		l.runs(name, "Job", "h", nil)
		l.wait(time.Minute)
		l.runs(name, "Job", "h", end)
		l.runs(name, "Job", "h", end) // A sync lists it again.
	}
	l.runs("found finished", "Job", "h", succeeds)
	if runs := l.Histories["pool"].GetRunTimes(); len(runs) != 1 || !slices.Equal(runs[0].GetSeconds(), []int64{60}) {
		t.Errorf("the run times are %v, want one of a minute", runs)
	}
}

func TestRunTimesAreBoundedHoweverManyJobsThereAre(t *testing.T) {
	l := pooled()
	for i := range 1000 {
		uid, hash := fmt.Sprint(i), "frequent"
		if i%2 == 0 {
			hash = uid
		}
		l.runs(uid, "Job", hash, nil)
		l.runs(uid, "Job", hash, succeeds)
	}
	runs := l.Histories["pool"].GetRunTimes()
	expect(t, "classes", len(runs), 256)
	expect(t, "runs of the frequent class", len(runs[255].GetSeconds()), 16)
}
