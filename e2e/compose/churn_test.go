//go:build compose

package compose_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

// Each pod asks for a node label of its own, so the right number of instances is exactly the number of pods.
const (
	ticketLabel = "example.com/ticket"
	ticketPool  = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: tickets}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: example.com/ticket, operator: Exists}
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1s, budgets: [{nodes: 100%}]}
`
	churnApp     = "churn"
	arrivalEvery = 500 * time.Millisecond
	lifetime     = 3 * time.Second // from when a pod is first seen Running
	mostAlive    = 30
)

// A churn creates pods steadily, and deletes each once it has run. No controller owns them, so a lost one stays lost.
type churn struct {
	scenario.Scene
	draining atomic.Bool
	created  atomic.Int64
	ran      atomic.Int64 // every pod up to this ticket has run

	alive map[int64]time.Time // since when each has run, by ticket
	uids  map[types.UID]int64
}

// run returns once it is draining and no pod is left, or when one is lost.
func (c *churn) run(ctx context.Context) error {
	ticks := time.NewTicker(arrivalEvery)
	defer ticks.Stop()
	for ; !c.draining.Load() || len(c.alive) > 0; <-ticks.C {
		if err := c.reap(ctx); err != nil {
			return err
		}
		if !c.draining.Load() && len(c.alive) < mostAlive {
			if err := c.create(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func podName(ticket int64) string { return "churn-" + strconv.FormatInt(ticket, 10) }

func (c *churn) create(ctx context.Context) error {
	ticket := c.created.Add(1)
	pod, err := c.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: podName(ticket), Labels: map[string]string{"app": churnApp}},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{ticketLabel: strconv.FormatInt(ticket, 10)},
			Containers: []corev1.Container{{
				Name: "app", Image: "registry.k8s.io/pause:3.10",
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
			}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	c.alive[ticket], c.uids[pod.UID] = time.Time{}, ticket
	return nil
}

func (c *churn) reap(ctx context.Context) error {
	pods, err := c.Pods(ctx, churnApp)
	if err != nil {
		return err
	}
	byTicket := map[int64]corev1.Pod{}
	for _, pod := range pods {
		byTicket[c.uids[pod.UID]] = pod
	}
	ran := c.created.Load()
	for ticket, since := range c.alive {
		pod, exists := byTicket[ticket]
		switch {
		case !exists || pod.DeletionTimestamp != nil:
			return fmt.Errorf("pod %s was deleted by the steward or kube-controller-manager: see their logs", podName(ticket))
		case pod.Status.Phase == corev1.PodFailed:
			return fmt.Errorf("pod %s failed: %s", pod.Name, pod.Status.Message)
		case pod.Status.Phase != corev1.PodRunning && time.Since(pod.CreationTimestamp.Time) > scenario.Patience:
			return fmt.Errorf("pod %s never ran: %+v", pod.Name, pod.Status)
		case pod.Status.Phase != corev1.PodRunning:
			ran = min(ran, ticket-1)
		case since.IsZero():
			c.alive[ticket] = time.Now()
		case time.Since(since) > lifetime:
			delete(c.alive, ticket)
			if err := c.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
	}
	c.ran.Store(ran)
	return nil
}

// awaitNewPod waits until a pod that does not exist yet has run, and all before it.
func (c *churn) awaitNewPod(ctx context.Context) error {
	next := c.created.Load() + 1
	return scenario.Await(ctx, "the pods up to "+podName(next)+" to run", func(context.Context) error {
		if ran := c.ran.Load(); ran < next {
			return fmt.Errorf("%s has not", podName(ran+1))
		}
		return nil
	})
}

func replaceEachServiceUnderChurn(ctx context.Context, t *testing.T, compose *stack.Compose, s scenario.Scene) {
	before, err := s.EC2.Instances(ctx)
	must(t, err)
	must(t, s.Apply(ctx, []byte(ticketPool)))
	c := &churn{Scene: s, alive: map[int64]time.Time{}, uids: map[types.UID]int64{}}
	churning, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	done := make(chan error, 1)
	go func() {
		err := c.run(churning)
		done <- err
		fail(err)
	}()

	must(t, c.awaitNewPod(churning))
	for _, service := range stack.Services() {
		old, err := compose.Containers(ctx)
		must(t, err)
		must(t, compose.Replace(ctx, t.Output(), service))
		now, err := compose.Containers(ctx)
		must(t, err)
		for _, part := range stack.Parts() {
			if replaced := old[part].ID != now[part].ID; replaced != (part == service) {
				t.Errorf("replacing the %s took %s from container %s to %s", service, part, old[part].ID, now[part].ID)
			}
		}
		must(t, c.awaitNewPod(churning))
		t.Logf("the %s is replaced, and %d pods have run", service, c.ran.Load())
	}
	c.draining.Store(true)
	must(t, <-done)

	must(t, scenario.Await(ctx, "the churn's instances to be terminated", func(ctx context.Context) error {
		instances, err := s.EC2.Instances(ctx)
		if err != nil {
			return err
		}
		for _, instance := range instances[len(before):] {
			if instance.Live() {
				return fmt.Errorf("%s is %s", instance.ID, instance.State)
			}
		}
		return nil
	}))
	must(t, s.Log.AwaitSettled(ctx))
	must(t, s.CheckLaunched(ctx, len(before)+len(c.uids)))
	c.checkRequestedOnce(t)
	t.Logf("%d pods ran, on as many instances", len(c.uids))
}

// checkRequestedOnce leaves out the requests that failed, as one may lapse while the launcher is away.
func (c *churn) checkRequestedOnce(t *testing.T) {
	requests := map[string][]types.UID{}
	for _, event := range c.Log.Events() {
		for _, node := range event.GetLaunchRequested().GetNodes() {
			for _, uid := range node.GetPodUids() {
				id := event.GetLaunchRequested().GetId()
				requests[id] = append(requests[id], types.UID(uid))
			}
		}
		delete(requests, event.GetLaunchFailed().GetLaunchId())
	}
	count := map[types.UID]int{}
	for _, uids := range requests {
		for _, uid := range uids {
			count[uid]++
		}
	}
	for uid, ticket := range c.uids {
		if count[uid] != 1 {
			t.Errorf("pod %s is in %d launches, want 1", podName(ticket), count[uid])
		}
	}
}
