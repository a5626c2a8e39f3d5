package watcher

import (
	"runtime"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// summary returns an event's type and its object's UID.
func summary(event *pb.Event) string {
	text := event.Type()
	event.ProtoReflect().Range(func(_ protoreflect.FieldDescriptor, body protoreflect.Value) bool {
		if o, ok := body.Message().Interface().(interface{ GetUid() string }); ok {
			text += " " + o.GetUid()
		}
		return true
	})
	return text
}

func expectEvents(t *testing.T, events []*pb.Event, want ...string) {
	t.Helper()
	var got []string
	for _, event := range events {
		got = append(got, summary(event))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func podKey(name string) key       { return key{kindPod, "shop", name} }
func pending(uid string) object    { return objectOf(&pb.Pod{Uid: uid, Unschedulable: true}) }
func bound(uid, to string) object  { return objectOf(&pb.Pod{Uid: uid, NodeName: to}) }
func named(k kind, n string) key   { return key{kind: k, name: n} }
func plainNode(uid string) object  { return objectOf(&pb.Node{Uid: uid}) }
func plainClass(uid string) object { return objectOf(&pb.NodeClass{Uid: uid}) }

func TestOnlyRealChangesArePublished(t *testing.T) {
	for name, test := range map[string]struct {
		changes []object
		want    []string
	}{
		"the same again":           {[]object{pending("1")}, nil},
		"changed and changed back": {[]object{bound("1", "a"), pending("1")}, nil},
		"changed twice":            {[]object{bound("1", "a"), bound("1", "b")}, []string{"pod.updated 1"}},
		"changed and deleted":      {[]object{bound("1", "a"), {}}, []string{"pod.deleted 1"}},
		"a new UID":                {[]object{bound("2", "a")}, []string{"pod.deleted 1", "pod.updated 2"}},
		"one that came and went":   {[]object{{}, pending("2"), {}, pending("3")}, []string{"pod.deleted 1", "pod.unschedulable 3"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newState()
			s.set(podKey("a"), pending("1"))
			expectEvents(t, s.listing(), "pod.unschedulable 1")
			for _, change := range test.changes {
				s.set(podKey("a"), change)
			}
			expectEvents(t, s.flush(), test.want...)
			expectEvents(t, s.flush())
		})
	}
}

func TestOrder(t *testing.T) {
	s := newState()
	s.set(podKey("gone"), bound("gone", "old"))
	s.set(named(kindNode, "old"), plainNode("old"))
	s.set(named(kindNode, "reused"), plainNode("first"))
	s.listing()

	s.set(podKey("a"), pending("a"))
	s.set(podKey("b"), bound("b", "reused"))
	s.set(podKey("c"), pending("c"))
	s.set(named(kindNode, "old"), object{})
	s.set(podKey("gone"), object{})
	s.set(named(kindNode, "reused"), plainNode("second"))
	s.set(named(kindDaemonSet, "d"), objectOf(&pb.DaemonSet{Uid: "d"}))
	s.set(named(kindClaim, "c"), objectOf(&pb.Claim{Uid: "c"}))
	s.set(named(kindProvisioner, "p"), objectOf(&pb.Pool{Uid: "provisioner"}))
	s.set(named(kindNodePool, "p"), objectOf(&pb.Pool{Uid: "nodepool"}))
	s.set(named(kindNodeClass, "c"), plainClass("c"))
	updates := []string{
		"nodeclass.updated c", "pool.updated nodepool", "pool.updated provisioner", "claim.updated c", "daemonset.updated d",
		"node.updated second", "pod.updated b",
	}
	waiting := []string{"pod.unschedulable a", "pod.unschedulable c"}
	expectEvents(t, s.flush(), slices.Concat([]string{"node.deleted first"}, updates, []string{"pod.deleted gone", "node.deleted old"}, waiting)...)
	expectEvents(t, s.listing(), slices.Concat(updates, waiting)...)
}

func TestNothingIsHeldForDeletedObjects(t *testing.T) {
	for _, active := range []bool{true, false} {
		s := newState()
		if s.listing(); !active {
			s.pause()
		}
		for i := range 100 {
			k := podKey(strconv.Itoa(i))
			if s.set(k, pending(k.name)); active && i%2 == 0 {
				s.flush()
			}
			s.set(k, object{})
		}
		if active {
			s.flush()
		}
		if len(s.objects)+len(s.dirty) > 0 {
			t.Errorf("active %t: %d objects and %d changes are left", active, len(s.objects), len(s.dirty))
		}
	}
}

func TestALimitRangeResizesItsNamespacesDaemons(t *testing.T) {
	s := newState()
	d := newDaemons(s.set)
	for _, namespace := range []string{"a", "b"} {
		set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "d"}}
		set.Spec.Template.Spec.Containers = []corev1.Container{{}}
		d.setDaemonSet(cache.MetaObjectToName(set), set)
	}
	s.listing()
	limits := &corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
		Type: corev1.LimitTypeContainer, DefaultRequest: corev1.ResourceList{"cpu": resource.MustParse("1")},
	}}}}
	for _, change := range []struct {
		limits *corev1.LimitRange
		cpu    int64
	}{{limits, 1000}, {nil, 0}} {
		d.setLimitRange(cache.NewObjectName("a", "l"), change.limits)
		if events := s.flush(); len(events) != 1 || events[0].GetDaemonsetUpdated().GetSpec().GetRequests().GetCpuMilli() != change.cpu {
			t.Errorf("got %v, want one DaemonSet with %dm", events, change.cpu)
		}
	}
	d.setDaemonSet(cache.NewObjectName("a", "d"), nil)
	d.setDaemonSet(cache.NewObjectName("b", "d"), nil)
	if expectEvents(t, s.flush(), "daemonset.deleted ", "daemonset.deleted "); len(d.sets)+len(d.ranges) > 0 {
		t.Errorf("%v and %v are left", d.sets, d.ranges)
	}
}

func TestASharedSpecEndsWithItsPods(t *testing.T) {
	var s specs
	first := s.share(&pb.PodSpec{Hash: "a"})
	if s.share(&pb.PodSpec{Hash: "a"}) != first || s.share(&pb.PodSpec{Hash: "b"}) == first {
		t.Error("specs are not shared by hash")
	}
	await(t, "the specs to be dropped", func() bool {
		runtime.GC()
		_, a := s.byHash.Load("a")
		_, b := s.byHash.Load("b")
		return !a && !b
	})
}
