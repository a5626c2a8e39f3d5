package main

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/internal/model"
)

const (
	ticketLabel  = "example.com/ticket"
	arrivalEvery = 1500 * time.Millisecond
	lifetime     = 2 * time.Second // from when a pod is first seen Running
)

// mostAlive bounds each pool's pods, so that an outage leaves a backlog of a known size.
var mostAlive = map[string]int{openPool: 8, cappedPool: 3}

// A churn creates pods steadily, and deletes each once it has run. No controller owns them, so a lost one stays lost.
type churn struct {
	kube    kubernetes.Interface
	witness *witness

	mu       sync.Mutex
	created  int
	passing  map[string]*passingPod // by name
	released map[string]bool        // the pods that the run deleted itself
	draining bool
}

type passingPod struct {
	pool         string
	runningSince time.Time
}

func newChurn(kube kubernetes.Interface, w *witness) *churn {
	return &churn{kube: kube, witness: w, passing: map[string]*passingPod{}, released: map[string]bool{}}
}

func (c *churn) run(ctx context.Context) error {
	ticks := time.NewTicker(arrivalEvery)
	defer ticks.Stop()
	for {
		done, wanted := c.review()
		for _, name := range done {
			if err := c.release(ctx, name); err != nil {
				return err
			}
		}
		for _, pool := range wanted {
			if _, err := c.pass(ctx, pool); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticks.C:
		}
	}
}

// review returns the pods that have had their time, and the pools that get another.
func (c *churn) review() (done, wanted []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	alive := map[string]int{}
	for name, pod := range c.passing {
		switch alive[pod.pool]++; {
		case !running(c.witness.pod(name)):
		case pod.runningSince.IsZero():
			pod.runningSince = time.Now()
		case time.Since(pod.runningSince) > lifetime:
			done = append(done, name)
		}
	}
	for pool, most := range mostAlive {
		if !c.draining && alive[pool] < most {
			wanted = append(wanted, pool)
		}
	}
	return done, wanted
}

// create makes a pod that stays until it is released. It shares the node of the pod named by ticket, or else needs a new one.
func (c *churn) create(ctx context.Context, pool, ticket string, edits ...func(*corev1.Pod)) (string, error) {
	c.mu.Lock()
	c.created++
	name := pool + "-" + strconv.Itoa(c.created)
	c.mu.Unlock()
	if ticket == "" {
		ticket = name
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{model.LabelPool: pool, ticketLabel: ticket},
			Containers: []corev1.Container{{
				Name: "app", Image: "registry.k8s.io/pause:3.10",
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
			}},
		},
	}
	for _, edit := range edits {
		edit(pod)
	}
	_, err := c.kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{})
	return name, err
}

// pass makes a pod that is released once it has run.
func (c *churn) pass(ctx context.Context, pool string) (string, error) {
	name, err := c.create(ctx, pool, "")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passing[name] = &passingPod{pool: pool}
	return name, err
}

// excuse notes that a pod's end will be the run's own doing.
func (c *churn) excuse(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.passing, name)
	c.released[name] = true
}

func (c *churn) release(ctx context.Context, name string) error {
	c.excuse(name)
	return c.kube.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, name, metav1.DeleteOptions{})
}

func (c *churn) releasedPods() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.released)
}

// provision creates a pod now, and waits until it has run, as have all before it that no limit holds back.
func (c *churn) provision(ctx context.Context) error {
	if _, err := c.pass(ctx, openPool); err != nil {
		return err
	}
	return c.awaitRun(ctx, c.pods(openPool)...)
}

// drain stops new pods from coming, and waits until all have run.
func (c *churn) drain(ctx context.Context) error {
	c.mu.Lock()
	c.draining = true
	c.mu.Unlock()
	return c.awaitRun(ctx, append(c.pods(openPool), c.pods(cappedPool)...)...)
}

func (c *churn) pods(pool string) (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, pod := range c.passing {
		if pod.pool == pool {
			names = append(names, name)
		}
	}
	return names
}

func (c *churn) awaitRun(ctx context.Context, names ...string) error {
	return scenario.Await(ctx, "pods to run", func(context.Context) error { return c.haveRun(names...) })
}

func (c *churn) haveRun(names ...string) error {
	for _, name := range names {
		if !c.witness.ran(name) {
			return fmt.Errorf("%s has not", name)
		}
	}
	return nil
}
