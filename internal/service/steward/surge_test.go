package steward

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// apiPod is a Ready pod of the Deployment "api", which has opted in.
func apiPod(name, node string, changes ...func(*pb.Pod)) *pb.Pod {
	return pod(name, append([]func(*pb.Pod){func(p *pb.Pod) {
		p.Owner, p.Labels = &pb.Owner{Kind: "ReplicaSet", Name: "api-h", Uid: "api"}, map[string]string{model.LabelTemplateHash: "h"}
		p.Surge, p.NodeName, p.Unschedulable, p.Ready, p.ReadyAt = pb.Surge_SURGE_ON, node, false, true, timestamppb.New(start)
	}}, changes...)...)
}

func takenOut(p *pb.Pod) {
	p.Surging = &pb.Surging{Owner: p.GetOwner(), Deadline: timestamppb.New(start.Add(10 * time.Minute))}
	p.Owner, p.Labels = nil, map[string]string{model.LabelSurging: "h"}
}

func notReady(p *pb.Pod) { p.Ready = false }
func recreate(p *pb.Pod) { p.SurgeRefusal = "Recreate" }

// surgeRig drains node n, which has a single replica and another pod. Node "new" has room for both.
type surgeRig struct {
	*rig
	old *pb.Pod
}

func surgeOf(t *testing.T, retirement *pb.Retirement, changes ...func(*pb.Pod)) *surgeRig {
	r := &surgeRig{retiringInAMove(t, retirement), apiPod("old", "n", changes...)}
	r.opened("new")
	r.putPod(r.old)
	return r
}

// settle lets a drain go round a few times. It answers inspections with r.old, and compares all else that is done, whose calls end with err.
func (r *surgeRig) settle(err error, want ...string) {
	r.t.Helper()
	var did []string
	for range 4 {
		r.wait(r.settings.DrainInterval)
		did = append(did, r.pass()...)
		for len(r.running) > 0 {
			result := Result{Err: err}
			if _, ok := r.running[0].(Inspect); ok {
				result = Result{Inspection: &Inspection{Pods: []Resident{{Pod: r.old}, {Pod: pod("other", owned)}}}}
			} else if _, ok := r.running[0].(Release); ok {
				result = Result{}
			}
			r.finish(result)
		}
	}
	did = slices.DeleteFunc(did, func(s string) bool { return s == "inspect n" || s == "reconsider old" })
	slices.Sort(did)
	if slices.Sort(want); !slices.Equal(slices.Compact(did), want) {
		r.t.Fatalf("the drain did %q, want %q", did, want)
	}
}

func (r *surgeRig) showOld(changes ...func(*pb.Pod)) {
	r.old = apiPod("old", "n", changes...)
	r.putPod(r.old)
}

func (r *surgeRig) expectKept(phrase string) {
	r.t.Helper()
	if why := r.w.Instances["i-n"].GetSetback(); !strings.Contains(why, phrase) || len(r.told(reasonCannotSurge)) != 1 {
		r.t.Errorf("the node was kept as %q, with the Events %q, want %q", why, r.told(reasonCannotSurge), phrase)
	}
}

func TestASingleReplicaIsEvictedOnlyOnceItsSuccessorIsAvailable(t *testing.T) {
	r := surgeOf(t, &pb.Retirement{Reason: disruption.Underused})
	r.settle(nil, "surge old")
	r.putPod(apiPod("next", "new", notReady)) // The log shows it before any inspection shows the surge.
	r.settle(nil)
	r.showOld(takenOut, func(p *pb.Pod) { p.Surging.MinReady = durationpb.New(time.Minute) })
	r.crashToCheckpoint()
	r.settle(nil)
	r.putPod(apiPod("next", "new", func(p *pb.Pod) { p.ReadyAt = timestamppb.New(r.now) }))
	r.settle(nil)
	r.wait(time.Minute)
	r.settle(nil, "evict old", "evict other")
}

func TestASuccessorOnANodeThatIsGoingDoesNotCount(t *testing.T) {
	r := surgeOf(t, &pb.Retirement{Reason: disruption.Underused}, takenOut)
	r.putPod(apiPod("next", "n"))
	r.settle(nil)
}

func TestASurgeWhoseSuccessorNeverBecomesReady(t *testing.T) {
	t.Run("is undone, and no pod is evicted", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Drifted}, takenOut)
		r.putPod(apiPod("next", "new", notReady))
		r.settle(nil)
		r.wait(10 * time.Minute)
		r.settle(nil, "release n retirement", "node.kept", "rejoin old")
		r.expectKept("no new pod became Ready")
		r.crashToCheckpoint()
		r.settle(nil, "rejoin old")
		r.showOld()
		if r.settle(nil); len(r.core.surgeMarked) > 0 {
			t.Errorf("the steward still remembers %v", r.core.surgeMarked)
		}
	})
	t.Run("holds up only its own pod, until a forced drain's deadline", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Expired, ForceAt: timestamppb.New(start.Add(time.Hour))}, takenOut)
		r.putPod(apiPod("next", "new", notReady))
		r.wait(30 * time.Minute)
		r.settle(nil, "evict other")
		r.wait(30 * time.Minute)
		r.expect("node.drained", "delete old", "delete other")
	})
}

func TestASurgingPodDoesNotOutliveAScaleToZero(t *testing.T) {
	t.Run("its drain is called off", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Drifted}, takenOut)
		r.settle(nil)
		r.wait(aloneWait)
		r.settle(nil, "release n retirement", "node.kept", "rejoin old")
		r.expectKept("has made no new pod")
	})
	t.Run("a forced drain puts it back, and tries again later", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Expired, ForceAt: timestamppb.New(start.Add(48 * time.Hour))}, takenOut)
		r.settle(nil, "evict other")
		r.wait(aloneWait)
		r.settle(nil, "evict other", "rejoin old")
		r.showOld()
		r.settle(nil)
		r.wait(refusalRecheck)
		r.settle(nil, "evict other", "surge old")
	})
}

func TestAPodThatCannotSurge(t *testing.T) {
	t.Run("calls a consolidation off", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Underused})
		r.settle(nil, "surge old")
		r.showOld(recreate)
		r.settle(nil, "release n retirement", "node.kept")
		r.expectKept("Recreate")
	})
	t.Run("is evicted for drift, with a warning", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Drifted}, recreate)
		r.settle(nil, "evict old", "evict other")
		r.expectTold(reasonCannotSurge, "Node n has to be replaced, so the pod is evicted with no new one Ready: Recreate")
	})
	t.Run("unless its PodDisruptionBudget would block the drain for good", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Drifted}, recreate)
		r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: &pb.PodBudget{
			Uid: "b", Namespace: "ns", Selector: &pb.Selector{}, Exhausted: true,
		}}})
		r.settle(nil, "release n retirement", "node.kept")
	})
	t.Run("for lack of a permission says which", func(t *testing.T) {
		r := surgeOf(t, &pb.Retirement{Reason: disruption.Drifted})
		forbidden := apierrors.NewForbidden(corev1.Resource("pods"), "old", errors.New("no"))
		r.settle(forbidden, "surge old")
		r.settle(forbidden, "surge old", "release n retirement")
		r.settle(nil, "node.kept")
		r.expectKept("surge.enabled")
	})
}

func TestANodeThatMustGoWaitsForNoSurge(t *testing.T) {
	for _, reason := range []pb.RetirementReason{disruption.NodeDeleted, disruption.Interrupted} {
		surgeOf(t, &pb.Retirement{Reason: reason}).settle(nil, "evict old", "evict other")
	}
}

func TestARefusalIsReconsideredNowAndThen(t *testing.T) {
	r := newRig(t)
	r.opened("n")
	r.putPod(apiPod("old", "n", recreate))
	r.expect("reconsider old")
	r.finish(Result{})
	r.wait(refusalRecheck / 2)
	r.expect()
	r.wait(refusalRecheck / 2)
	r.expect("reconsider old")
}
