package watcher

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// names returns valid label values that come to about a number of KiB.
func names(kib int) []string {
	values := make([]string, kib<<10/63)
	for i := range values {
		values[i] = fmt.Sprintf("a%062d", i)
	}
	return values
}

func withLabels(kib int, labels map[string]string) map[string]string {
	for _, name := range names(kib) {
		labels[name] = ""
	}
	return labels
}

func meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}
}

func (r *rig) standIns() float64 {
	r.Helper()
	families, err := r.env.Registry.Gather()
	r.must(nil, err)
	for _, family := range families {
		if family.GetName() == "joiner_watcher_stand_ins" {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	r.Fatal("there is no metric of stand-ins")
	return 0
}

func TestANodeThatGrowsTooLargeIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		conf string
		kib  int
	}{"past 900 KiB": {"max_payload: 1MB", 950}, "past a smaller max_payload": {"max_payload: 256KB", 300}} {
		t.Run(name, func(t *testing.T) {
			node := kubeNode("a")
			node.Spec.ProviderID, node.Finalizers = "aws:///us-west-2a/i-1", []string{model.Finalizer}
			r := newRig(t, node)
			r.nats = bustest.StartWith(t, test.conf)
			r.follow()
			r.start()
			r.expect("node.updated a", "sync.finished")

			nodes, grown := r.typed.CoreV1().Nodes(), node.DeepCopy()
			grown.Labels = withLabels(test.kib, map[string]string{model.LabelPool: "default", model.LabelZone: "us-west-2a"})
			r.must(nodes.Update(t.Context(), grown, metav1.UpdateOptions{}))
			r.must(nodes.Create(t.Context(), kubeNode("b"), metav1.CreateOptions{}))
			got := r.expect("node.updated a", "node.updated b")[0].GetNodeUpdated()
			if labels := got.GetLabels(); got.GetInstanceId() != "i-1" || !got.GetFinalizer() ||
				!got.GetStandIn() || !got.GetDoNotDisrupt() || !got.GetCordoned() ||
				labels[model.LabelPool] != "default" || labels[model.LabelZone] != "us-west-2a" {
				t.Errorf("the stand-in is %.500v", got)
			}
			r.must(nil, r.bus.RequestSync(pb.Watcher))
			r.expect("node.updated a", "node.updated b", "sync.finished")
			if count := r.standIns(); count != 1 {
				t.Errorf("%v stand-ins are counted, want 1", count)
			}

			r.must(nodes.Update(t.Context(), node, metav1.UpdateOptions{}))
			if got := r.expect("node.updated a")[0].GetNodeUpdated(); got.GetDoNotDisrupt() || got.GetCordoned() || r.standIns() != 0 {
				t.Errorf("once it is small again it is %v, with %v stand-ins", got, r.standIns())
			}
		})
	}
}

func TestEveryKindHasAStandInThatErrsOnTheSafeSide(t *testing.T) {
	const kib = 950
	many := names(kib)
	spec := corev1.PodSpec{
		NodeName:   "a",
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("2")}}}},
		Volumes:    []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}},
	}
	labels := withLabels(kib, map[string]string{"app": "db"})
	pod := func(name, ownerKind string) *corev1.Pod {
		p := &corev1.Pod{ObjectMeta: meta("shop", name), Spec: spec}
		p.Labels, p.OwnerReferences = labels, []metav1.OwnerReference{{Kind: ownerKind, UID: "owner", Controller: new(true)}}
		return p
	}
	paused := &corev1.Namespace{ObjectMeta: meta("", model.PauseNamespace)}
	paused.Annotations = map[string]string{model.AnnotationPaused: "an incident \xff"}
	csiNode := &storagev1.CSINode{ObjectMeta: meta("", "limits")}
	for _, driver := range append(names(kib), model.DriverEBS) {
		csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))}})
	}
	objects := []runtime.Object{
		pod("db", "StatefulSet"), pod("daemon", "DaemonSet"), paused, csiNode,
		&appsv1.DaemonSet{ObjectMeta: meta("shop", "set"), Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec,
		}}},
		&corev1.PersistentVolumeClaim{
			ObjectMeta: meta("shop", "data"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk", StorageClassName: new("\xff")},
		},
		&corev1.PersistentVolume{ObjectMeta: meta("", "disk"), Spec: corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{
			Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: "rack", Operator: corev1.NodeSelectorOpIn, Values: many},
				{Key: model.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}},
			}}}},
		}}},
		&storagev1.StorageClass{ObjectMeta: meta("", "slow"), AllowedTopologies: []corev1.TopologySelectorTerm{
			{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: "rack", Values: many}}},
		}},
		&policyv1.PodDisruptionBudget{
			ObjectMeta: meta("shop", "budget"), Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 4},
			Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{
				MatchLabels:      map[string]string{"app": "db"},
				MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "shard", Operator: metav1.LabelSelectorOpIn, Values: many}},
			}},
		},
	}
	r := newRig(t, objects...)
	r.start()
	events := r.until("sync.finished")
	checks := map[string]func(*pb.Event) bool{
		"pod.updated db": func(e *pb.Event) bool {
			p := e.GetPodUpdated()
			return p.GetStandIn() && p.GetNodeName() == "a" && p.GetDoNotDisrupt() && p.GetLabels()["app"] == "db" && p.GetOwner().GetUid() == "owner" &&
				slices.Equal(p.GetClaims(), []string{"data"}) && p.GetSpec().GetRequests().GetCpuMilli() == 2000 && tooLarge(p.GetSpec().GetUnmodelled())
		},
		// It is on every node, and would keep them all.
		"pod.updated daemon": func(e *pb.Event) bool {
			return model.Overhead(e.GetPodUpdated()) && !e.GetPodUpdated().GetDoNotDisrupt()
		},
		"daemonset.updated set": func(e *pb.Event) bool {
			s := e.GetDaemonsetUpdated().GetSpec()
			return s.GetRequests().GetCpuMilli() == 2000 && len(s.GetTolerations()) == 1 && s.GetTolerations()[0].GetKey() == ""
		},
		"namespace.updated kube-system": func(e *pb.Event) bool { return strings.HasPrefix(e.GetNamespaceUpdated().GetPaused(), "an incident") },
		"claim.updated data":            func(e *pb.Event) bool { return e.GetClaimUpdated().GetVolumeName() == "disk" },
		"volume.updated disk": func(e *pb.Event) bool {
			terms := e.GetVolumeUpdated().GetNodeAffinity().GetTerms()
			on := func(host string) bool {
				return model.MeetsAll(terms[0].GetLabels(), map[string]string{model.LabelHostname: host})
			}
			return e.GetVolumeUpdated().GetStandIn() && len(terms) == 1 && on("a") && !on("b")
		},
		"storageclass.updated slow": func(e *pb.Event) bool {
			allowed := e.GetStorageclassUpdated().GetAllowedTopologies()
			return allowed != nil && len(allowed.GetTerms()) == 0
		},
		"attachlimits.updated limits": func(e *pb.Event) bool { return e.GetAttachlimitsUpdated().GetVolumes()[model.DriverEBS] == 25 },
		"podbudget.updated budget": func(e *pb.Event) bool {
			b := e.GetPodbudgetUpdated()
			return b.GetExhausted() && b.GetAllowed() == 0 && !model.Selects(b.GetSelector(), map[string]string{"app": "web"}) &&
				model.Selects(b.GetSelector(), map[string]string{"app": "db", "shard": many[len(many)-1]})
		},
	}
	for want, safe := range checks {
		if i := slices.IndexFunc(events, func(e *pb.Event) bool { return summary(e) == want }); i < 0 {
			t.Errorf("the sync lacks %s", want)
		} else if !safe(events[i]) {
			t.Errorf("%s is %.500v", want, events[i])
		}
	}
	if count := r.standIns(); int(count) != len(checks) {
		t.Errorf("%v stand-ins are counted, want %d", count, len(checks))
	}
}

func tooLarge(problems []*pb.Problem) bool {
	return slices.ContainsFunc(problems, func(p *pb.Problem) bool { return strings.Contains(p.GetMessage(), "too large for Joiner") })
}

func TestAPoolOrNodeClassThatIsTooLargeHasAProblemAndDriftsNothing(t *testing.T) {
	text, digests := strings.Repeat("a", maxEventBytes), map[string]string{"field": "digest"}
	pool := standIn(objectOf(&pb.Pool{Uid: "u", Annotations: map[string]string{"a": text}, Digests: digests}).event, maxEventBytes).GetPoolUpdated()
	if pool.GetUid() != "u" || !tooLarge(pool.GetProblems()) || len(pool.GetDigests()) > 0 {
		t.Errorf("the pool's stand-in is %.500v", pool)
	}
	class := standIn(objectOf(&pb.NodeClass{Uid: "u", UserData: text, Digests: digests}).event, maxEventBytes).GetNodeclassUpdated()
	if class.GetUid() != "u" || !tooLarge(class.GetProblems()) || len(class.GetDigests()) > 0 || class.GetUserData() != "" {
		t.Errorf("the node class's stand-in is %.500v", class)
	}
}

func TestAStandInFitsHoweverItsListsAreNested(t *testing.T) {
	text, affinity := strings.Repeat("a", keptRunes), &pb.NodeAffinity{}
	for range keptEntries {
		term := &pb.NodeTerm{}
		for range keptEntries {
			term.Labels = append(term.Labels, &pb.Requirement{Key: text})
		}
		affinity.Terms = append(affinity.Terms, term)
	}
	const limit = 64 << 10
	if err := bus.CheckEvent(standIn(objectOf(&pb.Volume{NodeAffinity: affinity}).event, limit), limit); err != nil {
		t.Error(err)
	}
}
