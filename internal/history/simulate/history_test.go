package simulate_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/history/simulate"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// record runs an input, and returns its ledger and the path of its recording.
func record(t *testing.T, in simulate.Input) (*simulate.Ledger, string) {
	t.Helper()
	var file bytes.Buffer
	var writer *recording.Writer
	in.Begin = func(w *world.World) (err error) {
		writer, err = recording.NewWriter(&file, &pb.RecordingHeader{Cluster: "test"}, w.Checkpoint())
		return err
	}
	in.Logged = func(_ *world.World, entry pb.Entry, _ []world.Change) error { return writer.Write(entry) }
	l := must(simulate.Run(t.Context(), in))(t)
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return l, replaytest.WriteFile(t, file.Bytes())
}

func readHistory(t *testing.T, path string, r replay.Range, a replay.Amendment) (*simulate.History, error) {
	t.Helper()
	source := must(replay.File(path, recording.DefaultLimit))(t)
	defer func() { _ = source.Close() }()
	c := must(source.Open(t.Context(), r))(t)
	defer c.Close()
	return simulate.ReadHistory(t.Context(), c, a)
}

func amendment(t *testing.T, manifests string) replay.Amendment {
	t.Helper()
	return replay.AmendmentOf(must(readSet(t, manifests).Events())(t))
}

func steps(in simulate.Input, action simulate.Action) (found []simulate.Step) {
	for _, s := range in.Timeline {
		if s.Action == action {
			found = append(found, s)
		}
	}
	return found
}

func TestARecordingSimulatedAgain(t *testing.T) {
	first, path := record(t, input(t, onDemand+deployment+job+podBudget("maxUnavailable: 25%"), busy))
	h := must(readHistory(t, path, replay.Range{}, replay.Amendment{}))(t)

	t.Run("the log gives the run's own ledger", func(t *testing.T) {
		counts := func(l *simulate.Ledger) [3]int { return [...]int{len(l.Nodes), len(l.Pods), count(l.Pods, evicted)} }
		if faults := audit(h.Real, 60); len(faults) > 0 || counts(h.Real) != counts(first) || math.Abs(total(h.Real)-total(first)) > 0.0001 {
			t.Errorf("the log has %v for $%f, and the run %v for $%f: %q", counts(h.Real), total(h.Real), counts(first), total(first), faults)
		}
	})
	t.Run("the successors of evicted pods are no demand", func(t *testing.T) {
		// There are 40 at first, 15 in the rollout, 15 more, and two Jobs.
		if arrivals := steps(h.Input(false), simulate.Arrive); len(arrivals) != 72 || count(first.Pods, evicted) == 0 {
			t.Errorf("%d arrivals, with %d evictions", len(arrivals), count(first.Pods, evicted))
		}
	})
	again := run(t, h.Input(false))
	t.Run("it costs about the same", func(t *testing.T) {
		if ratio := total(again) / total(first); ratio < 0.93 || ratio > 1.07 || readyAt(again, 7199) != 20 {
			t.Errorf("it costs %.3f times as much, and ends with %d Ready pods", ratio, readyAt(again, 7199))
		}
	})
	t.Run("it repeats", func(t *testing.T) {
		if !reflect.DeepEqual(again, run(t, h.Input(false))) {
			t.Error("two runs differ")
		}
	})
	t.Run("a Job's pod keeps its run time on slower nodes", func(t *testing.T) {
		in := h.Input(false)
		in.Boot = 5 * time.Minute
		finished := pods(run(t, in), func(p *simulate.PodRecord) bool { return p.Kind == "Job" && p.Stopped == nil && p.Created < 900 })
		if len(finished) != 1 || math.Abs(finished[0].Ended-*finished[0].Bound-400) > 1 || *finished[0].Bound < 300 {
			t.Errorf("got %+v", finished)
		}
	})
	for name, test := range map[string]struct {
		pool string
		most float64
	}{"arm64": {pool("m6g", "on-demand"), 0.9}, "spot": {spot, 0.5}} {
		t.Run("it costs less on "+name, func(t *testing.T) {
			h := must(readHistory(t, path, replay.Range{}, amendment(t, test.pool)))(t)
			if l := run(t, h.Input(true)); total(l) > test.most*total(first) || readyAt(l, 7199) != 20 {
				t.Errorf("it costs $%f against $%f, and ends with %d Ready pods", total(l), total(first), readyAt(l, 7199))
			}
		})
	}
	t.Run("from the middle of a drain, it takes on the nodes that there are", func(t *testing.T) {
		since := replay.Range{Since: replay.Point{Time: first.Start.Add(2470 * time.Second)}}
		h := must(readHistory(t, path, since, amendment(t, spot)))(t)
		same, changed := run(t, h.Input(false)), run(t, h.Input(true))
		if ratio := total(same) / total(h.Real); ratio < 0.9 || ratio > 1.1 || !same.Nodes[0].Inherited || readyAt(same, same.Seconds-1) != 20 {
			t.Errorf("it costs %.3f times as much, and ends with %d Ready pods", ratio, readyAt(same, same.Seconds-1))
		}
		if left := nodesAt(changed, changed.Seconds-1, func(n *simulate.NodeRecord) bool { return n.CapacityType != "spot" }); left > 0 {
			t.Errorf("with a spot pool, %d on-demand nodes are left", left)
		}
	})
}

func TestALogKeepsItsInterruptionsShortagesAndSettings(t *testing.T) {
	in := input(t, spot+deployment, "0,unavailable,*:*:*,100  0,scale,default/web,6  900,interrupt,*:*:*,1  1800,end")
	in.Scheduler.Decide.MaxNodes = 9
	_, path := record(t, in)
	h := must(readHistory(t, path, replay.Range{}, replay.Amendment{}))(t)
	again := h.Input(false)
	if n := len(steps(again, simulate.Interrupt)); n != 1 || len(steps(again, simulate.Arrive)) != 6 || again.Scheduler.Decide.GetMaxNodes() != 9 {
		t.Errorf("%d interruptions, %d arrivals and the settings %v", n, len(steps(again, simulate.Arrive)), again.Scheduler.Decide)
	}
	if l := run(t, again); l.Nodes[0].Launched < 100 {
		t.Errorf("a node was launched at %v, in the shortage", l.Nodes[0].Launched)
	}
}

func TestNodesThatAreNotJoinersComeAndGo(t *testing.T) {
	const node = "---\n{apiVersion: v1, kind: Node, metadata: {name: managed}, status: {allocatable: {cpu: '16', memory: 64Gi}}}\n"
	in := input(t, onDemand+deployment+node, "0,scale,default/web,6  1800,end")
	gone := &pb.Event{Body: &pb.Event_NodeDeleted{NodeDeleted: &pb.Deletion{Uid: in.World.NodeNamed("managed").GetUid()}}}
	in.Timeline = []simulate.Step{in.Timeline[0], {At: 15 * time.Minute, Action: simulate.Publish, Publisher: pb.Watcher, Events: []*pb.Event{gone}}, in.Timeline[1]}
	_, log := record(t, in)
	l := must(simulate.Run(t.Context(), must(readHistory(t, log, replay.Range{}, replay.Amendment{}))(t).Input(false)))(t)
	if len(l.Nodes) == 0 || l.Nodes[0].Launched < 900 || readyAt(l, 899) != 6 || readyAt(l, 1799) != 6 {
		t.Errorf("%d pods are Ready before it goes and %d after, on %+v", readyAt(l, 899), readyAt(l, 1799), l.Nodes)
	}
}

func TestAPodFromALogDoesNotWaitForItsEphemeralClaim(t *testing.T) {
	in := input(t, onDemand+job, "300,end")
	like := &pb.Pod{Uid: "a", Namespace: "default", Name: "a", Claims: []string{"a-scratch"}, Spec: in.Controllers[0].Template.GetSpec()}
	in.Timeline = append([]simulate.Step{{Action: simulate.Arrive, Pod: like}}, in.Timeline...)
	if l := run(t, in); readyAt(l, 299) != 1 {
		t.Errorf("got %+v", l.Pods[0])
	}
}

func TestASurgeIsNoDemand(t *testing.T) {
	for name, podStart := range map[string]time.Duration{"that ends well": time.Minute, "that is undone": 15 * time.Minute} {
		in := input(t, fmt.Sprintf(singleReplica, "RollingUpdate", true), "1200,image,*  3600,end")
		in.PodStart = podStart
		first, path := record(t, in)
		again := must(readHistory(t, path, replay.Range{}, replay.Amendment{}))(t).Input(false)
		if arrivals, departures := len(steps(again, simulate.Arrive)), len(steps(again, simulate.Depart)); len(first.Pods) < 2 || arrivals != 1 || departures != 0 {
			t.Errorf("a surge %s has %d pods, %d arrivals and %d departures", name, len(first.Pods), arrivals, departures)
		}
	}
}

func TestARangeWithNothingInIt(t *testing.T) {
	l, path := record(t, input(t, onDemand+strings.Replace(deployment, "replicas: 0", "replicas: 1", 1), "300,end"))
	_, err := readHistory(t, path, replay.Range{Since: replay.Point{Time: l.Start.Add(time.Hour)}}, replay.Amendment{})
	if !errors.Is(err, simulate.ErrNoHistory) {
		t.Errorf("got %v", err)
	}
}
