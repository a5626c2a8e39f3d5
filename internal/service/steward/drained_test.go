package steward

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	ebs = "kubernetes.io/csi/ebs.csi.aws.com^vol-1"
	efs = "kubernetes.io/csi/efs.csi.aws.com^fs-1"
)

// claim adds a claim with its volume, and returns what makes a pod mount it.
func (r *rig) claim(name string, volume *pb.Volume) func(*pb.Pod) {
	volume.Uid, volume.Name = name, name
	r.apply(pb.Watcher,
		&pb.Event{Body: &pb.Event_VolumeUpdated{VolumeUpdated: volume}},
		&pb.Event{Body: &pb.Event_ClaimUpdated{ClaimUpdated: &pb.Claim{Uid: name, Namespace: "ns", Name: name, VolumeName: name}}})
	return func(p *pb.Pod) { p.Claims = append(p.Claims, name) }
}

func TestOnlyTheVolumesOfPodsThatStayAreNotWaitedFor(t *testing.T) {
	for name, tc := range map[string]struct {
		mounted  *pb.Volume
		attached []string
		waits    bool
	}{
		"a file system, which is never attached": {&pb.Volume{Driver: "efs.csi.aws.com", Handle: "fs-1"}, []string{ebs}, true},
		"another disk":                           {&pb.Volume{Driver: model.DriverEBS, Handle: "vol-2"}, []string{ebs}, true},
		"that disk":                              {&pb.Volume{Driver: model.DriverEBS, Handle: "vol-1"}, []string{ebs}, false},
		"an older watcher's disk":                {&pb.Volume{Driver: model.DriverEBS}, []string{ebs}, false},
		"an older watcher's file system":         {&pb.Volume{Driver: "efs.csi.aws.com"}, []string{efs, ebs}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := retiring(t, empty)
			read := Inspection{Volumes: tc.attached, Pods: []Resident{{Pod: pod("agent", daemon, r.claim("data", tc.mounted))}}}
			r.inspect(read)
			r.inspect(read)
			if tc.waits {
				r.expect()
				r.inspect(Inspection{Pods: read.Pods})
			}
			r.expect("node.drained")
		})
	}
}

func TestAVolumeIsDetachingUntilItsAttachmentHasGone(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{})
	s.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) { s.reply(w, corev1.PodList{}) })
	// The digest is of "vol-1ebs.csi.aws.comn".
	s.HandleFunc("GET /apis/storage.k8s.io/v1/volumeattachments/csi-687132b031b1d01098f2cfd8bcda53d231634f49d52c5abacde694465e5d1930", func(w http.ResponseWriter, _ *http.Request) {
		s.reply(w, metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}})
	})
	if got := must(t, p, Inspect{Node: known, Volumes: []string{efs, ebs}}).Inspection.Volumes; !slices.Equal(got, []string{ebs}) {
		t.Errorf("the volumes are %q, want only the one with an attachment", got)
	}
}

func TestAPodThatIsBoundAfterTheLatestInspectionKeepsItsNode(t *testing.T) {
	r := retiring(t, empty)
	r.inspect(Inspection{})
	r.inspect(Inspection{})
	r.putPod(pod("late"))
	r.showBound("late", "n", false)
	r.expect()
	r.inspect(Inspection{Pods: []Resident{{Pod: pod("late")}}})
	r.expect("release n retirement")
	r.finish(Result{})
	r.expect("node.kept")
}

func TestAnUninspectedPodThatToleratesTheTaintKeepsItsNodeOnceItIsReady(t *testing.T) {
	for _, ready := range []bool{true, false} {
		r := guarded(t, &pb.Retirement{Reason: disruption.Drifted})
		r.inspect(Inspection{})
		r.inspect(Inspection{})
		r.putPod(pod("late", owned, serving, onNode("n"), func(p *pb.Pod) {
			p.Ready, p.Spec.Tolerations = ready, []*pb.Toleration{{Operator: pb.Operator_OPERATOR_EXISTS}}
		}))
		if did := r.pass(); slices.Contains(did, "node.drained") == ready {
			t.Errorf("with a pod whose readiness is %t, the pass did %q", ready, did)
		}
	}
}

func TestALocalVolumeThatTheSchedulerMissedKeepsItsNode(t *testing.T) {
	r := retiring(t, empty)
	r.inspect(Inspection{})
	r.expect()
	r.claim("data", onHost("n"))
	r.inspect(Inspection{})
	r.expect("release n retirement")
	r.finish(Result{})
	r.expect("node.kept")
	if message := r.last().GetNodeKept().GetMessage(); !strings.Contains(message, "ns/data") {
		t.Errorf("it was kept with %q", message)
	}
}

func TestALocalVolumeThatTheSchedulerMissedOutlastsMaintenance(t *testing.T) {
	for kind, kept := range map[pb.InterruptionKind]bool{
		pb.InterruptionKind_INTERRUPTION_KIND_SCHEDULED_CHANGE: true, pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING: false,
	} {
		r := retiring(t, pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED)
		r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{InstanceId: "i-n", Kind: kind}}})
		r.claim("data", onHost("n"))
		r.inspect(Inspection{})
		if did := r.pass(); slices.Contains(did, "release n retirement") != kept {
			t.Errorf("after %s the pass did %q", kind, did)
		}
	}
}

func TestADetachIsStillAwaitedAfterTheWorldWasStale(t *testing.T) {
	r := retiring(t, empty)
	attached := []string{csiVolume + "ebs.csi.aws.com^vol-1"}
	r.inspect(Inspection{Volumes: attached})
	r.now = r.now.Add(2 * r.settings.StaleAfter)
	r.expect()
	r.wait(0)
	r.expect("inspect n")
	if inspect, _ := r.running[0].(Inspect); !slices.Equal(inspect.Volumes, attached) {
		t.Errorf("the inspection looks for %q", inspect.Volumes)
	}
}

func TestAVolumeThatIsStillBeingAttachedIsLookedFor(t *testing.T) {
	r := retiring(t, pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED)
	db := pod("db", r.claim("data", &pb.Volume{Driver: model.DriverEBS, Handle: "vol-1"}))
	db.Deleting = true
	r.inspect(Inspection{Pods: []Resident{{Pod: db, GoneBy: r.now.Add(time.Minute)}}})
	r.wait(r.settings.DrainInterval)
	r.expect("inspect n")
	if inspect, _ := r.running[0].(Inspect); !slices.Equal(inspect.Volumes, []string{ebs}) {
		t.Errorf("the inspection looks for %q", inspect.Volumes)
	}
}

func onHost(name string) *pb.Volume {
	return &pb.Volume{NodeAffinity: &pb.NodeAffinity{Terms: []*pb.NodeTerm{{Labels: []*pb.Requirement{
		{Key: model.LabelHostname, Operator: pb.Operator_OPERATOR_IN, Values: []string{name}},
	}}}}}
}

func TestLoadBalancersGetTimeToLetGoOfANode(t *testing.T) {
	for name, ready := range map[string]bool{"Ready": true, "not Ready, and so out of them already": false} {
		t.Run(name, func(t *testing.T) {
			r := retiring(t, empty)
			r.settings.LoadBalancerDrainTime = DefaultSettings().LoadBalancerDrainTime
			r.crash()
			r.showNode("n", func(n *pb.Node) { n.Ready = ready })
			r.inspect(Inspection{})
			if ready {
				r.wait(r.settings.LoadBalancerDrainTime - 2*r.settings.DrainInterval)
				r.inspect(Inspection{})
				r.expect()
				r.wait(time.Second)
			} else {
				r.inspect(Inspection{})
			}
			r.expect("node.drained")
		})
	}
}

func TestANodeLeavesLoadBalancersOnlyWhileItDrains(t *testing.T) {
	for name, tc := range map[string]struct{ before, draining string }{
		"Joiner's label": {"", model.NoLoadBalancersByJoiner}, "someone else's": {"true", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			var node corev1.Node
			if tc.before != "" {
				metav1.SetMetaDataLabel(&node.ObjectMeta, model.LabelNoLoadBalancers, tc.before)
			}
			s, p := newAPIServer(t, node)
			s.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) { s.reply(w, corev1.PodList{}) })
			for _, step := range []struct {
				action Action
				want   string
			}{
				{Inspect{Node: known}, tc.before}, // its move has not started
				{Inspect{Node: known, retirement: 1}, tc.draining},
				{Release{Node: known, Owner: model.HoldRetirement}, tc.before},
			} {
				must(t, p, step.action)
				if node, _ := s.state(); node.Labels[model.LabelNoLoadBalancers] != step.want {
					t.Errorf("after %+v the labels are %v, want %q", step.action, node.Labels, step.want)
				}
			}
		})
	}
}

func TestALabelThatAnOlderStewardLeftIsRemoved(t *testing.T) {
	r := newRig(t)
	r.opened("n")
	r.showNode("n", func(n *pb.Node) { n.Labels[model.LabelNoLoadBalancers] = model.NoLoadBalancersByJoiner })
	r.expect("release n retirement")
}
