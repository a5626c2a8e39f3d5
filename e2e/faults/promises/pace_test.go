package promises

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func ownedBy(kind, name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name}} }
}

// replicas shows a controller's pods on node a, as NAME-0 and so on.
func (p *play) replicas(kind, name string, count int) {
	for i := range count {
		p.pod(fmt.Sprintf("%s-%d", name, i), "a", ownedBy(kind, name))
	}
}

func (p *play) evictAll(pods ...string) {
	for _, pod := range pods {
		p.evict(pod)
	}
}

func TestEvictionsKeepTheirPace(t *testing.T) {
	hurried, web := []Check{Hurried}, ownedBy("ReplicaSet", "web")
	// Of these 30 pods, three may be unready: two of web's, and one of each other workload's.
	tell(t, func(p *play) {
		p.node("a")
		p.replicas("ReplicaSet", "web", 8)
		p.replicas("ReplicaSet", "api", 3)
		p.replicas("StatefulSet", "db", 3)
		p.replicas("Job", "batch", 16)
	}, func(*play) {}, []story{
		{"a quarter of a workload", func(p *play) { p.evictAll("web-0", "web-1") }, nil},
		{"more than that", func(p *play) { p.evictAll("web-0", "web-1", "web-2") }, hurried},
		{"two of a small workload", func(p *play) { p.evictAll("api-0", "api-1") }, hurried},
		{"a tenth of the cluster", func(p *play) { p.evictAll("web-0", "web-1", "api-0") }, nil},
		{"more than a tenth", func(p *play) { p.evictAll("web-0", "web-1", "api-0", "db-0") }, hurried},
		{"a successor is Ready", func(p *play) {
			p.evictAll("web-0", "web-1")
			p.pod("new", "a", web)
			p.evict("web-2")
		}, nil},
		{"a successor still waits", func(p *play) {
			p.evict("web-0")
			p.pod("new", "", web)
			p.wait(time.Minute)
			p.evictAll("web-1", "web-2")
		}, hurried},
		{"no successor is wanted", func(p *play) { p.evict("api-0"); p.wait(time.Minute); p.evict("api-1") }, nil},
		{"a StatefulSet's pod is still stopping", func(p *play) { p.evict("db-0"); p.wait(time.Minute); p.evict("db-1") }, hurried},
		{"AWS is taking the node", func(p *play) { p.Excuse("a"); p.evictAll("api-0", "api-1") }, nil},
		{"the node is due for maintenance", func(p *play) { p.Hasten("a"); p.evictAll("api-0", "api-1") }, nil},
	})
}

func TestASingleReplicaThatOptsInHasNoDowntime(t *testing.T) {
	downtime, web := []Check{Downtime}, ownedBy("ReplicaSet", "web-1")
	revision := func(label string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Labels[label], p.Annotations = "1", map[string]string{surgeAnnotation: "true"} }
	}
	inSet, surging := revision("pod-template-hash"), revision(surgingLabel)
	tell(t, func(p *play) {
		p.node("a")
		p.pod("old", "a", web, inSet)
	}, func(p *play) { p.evict("old") }, []story{
		{"there is no surge", func(*play) {}, downtime},
		{"its successor is not Ready", func(p *play) { p.pod("old", "a", web, surging); p.pod("new", "", web, inSet) }, downtime},
		{"its successor is Ready", func(p *play) { p.pod("old", "a", web, surging); p.pod("new", "a", web, inSet) }, nil},
		{"its Deployment allows no second pod", func(p *play) {
			p.pod("old", "a", web, inSet, func(p *corev1.Pod) { p.Annotations[surgeRefusedAnnotation] = "Recreate" })
		}, nil},
	})
}
