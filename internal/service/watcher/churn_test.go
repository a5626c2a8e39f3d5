package watcher

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"joiner.sh/joiner/internal/service/leaktest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// churned is all that the watcher holds besides its informers' caches.
type churned struct {
	state   *state
	daemons *daemons
	specs   specs
	waves   int
}

// wave brings objects and takes them away. Half have new names, and half those of the wave before.
func (c *churned) wave() {
	c.waves++
	id := fmt.Sprint("w", c.waves)
	name := func(i int) string {
		if i%2 == 0 {
			return fmt.Sprint("reused-", i)
		}
		return fmt.Sprint(id, "-", i)
	}
	// A standby publishes nothing, and must not save its changes up.
	standby := c.waves%5 == 0
	if standby {
		c.state.pause()
	} else if c.waves%5 == 1 {
		c.state.listing()
	}
	agent := cache.ObjectName{Namespace: id, Name: "agent"}
	c.daemons.setLimitRange(agent, &corev1.LimitRange{})
	c.daemons.setDaemonSet(agent, &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: id, Name: agent.Name}})
	var keys []key
	set := func(k key, o object) {
		keys = append(keys, k)
		c.state.set(k, o)
	}
	set(key{kind: kindNodePool, name: name(c.waves)}, objectOf(&pb.Pool{Uid: id}))
	for i := range leaktest.NodesPerWave {
		set(key{kind: kindNode, name: name(i)}, objectOf(&pb.Node{Uid: fmt.Sprint(id, "-node-", i)}))
	}
	for i := range leaktest.PodsPerWave {
		k, spec := key{kindPod, "shop", name(i)}, c.specs.share(&pb.PodSpec{Hash: fmt.Sprint(id, "-", i%50)})
		if i%10 == 0 { // The informer never saw this one's delete.
			c.state.set(k, objectOf(&pb.Pod{Uid: fmt.Sprint(id, "-missed-", i), Spec: spec}))
		}
		set(k, objectOf(&pb.Pod{Uid: fmt.Sprint(id, "-pod-", i), Spec: spec, Unschedulable: true}))
	}
	if c.waves%3 != 0 { // Other waves come and go between two flushes.
		c.state.flush()
	}
	for _, k := range keys {
		c.state.set(k, object{})
	}
	c.daemons.setDaemonSet(agent, nil)
	c.daemons.setLimitRange(agent, nil)
	if !standby {
		c.state.flush()
	}
}

func TestChurn(t *testing.T) {
	c := &churned{state: newState()}
	c.daemons = newDaemons(c.state.set)
	grown, err := leaktest.Growth(leaktest.Waves(), func(waves int) {
		for range waves {
			c.wave()
		}
		// Shared specs end in cleanups, some time after a collection.
		for deadline := time.Now().Add(time.Minute); len(leaktest.Take(&c.specs)) > 0 && time.Now().Before(deadline); {
			runtime.GC()
		}
	})
	if err != nil {
		t.Error(err)
	}
	if err := leaktest.Take(c).Beyond(nil); err != nil {
		t.Error(err)
	}
	t.Logf("the live heap grew by %d bytes", grown)
}
