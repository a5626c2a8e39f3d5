// Package kubelet plays the kubelet of every simulated instance, and the cloud
// controller that removes their Nodes, against a real API server.
package kubelet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"joiner.sh/joiner/e2e/ec2sim/cloud"
)

// Settings pace the kubelets. All must be positive.
type Settings struct {
	Poll            time.Duration // between looks for launches and terminations
	Retry           time.Duration // the longest wait before a failed call is made again
	LeaseRenewal    time.Duration
	DeviceDelay     time.Duration // from Ready until GPUs and the like are advertised
	NodeDeleteDelay time.Duration // from termination until the Node is deleted
}

const (
	instanceWorkers = 8
	podWorkers      = 16
	byNode          = "node"
)

type kubelets struct {
	settings Settings
	cloud    cloud.Shared
	client   kubernetes.Interface
	log      *slog.Logger

	nodes         corelisters.NodeLister
	pods          corelisters.PodLister
	podIndex      cache.Indexer
	instanceQueue workqueue.TypedRateLimitingInterface[string]
	podQueue      workqueue.TypedRateLimitingInterface[cache.ObjectName]

	mu         sync.Mutex
	byInstance map[string]*kubelet
	byNode     map[string]*kubelet
}

// Run waits for the API server, then acts for the instances of c until ctx ends.
func Run(ctx context.Context, c cloud.Shared, client kubernetes.Interface, s Settings, log *slog.Logger) error {
	k := &kubelets{settings: s, cloud: c, client: client, log: log, byInstance: map[string]*kubelet{}, byNode: map[string]*kubelet{}}
	if !k.awaitAPIServer(ctx) {
		return nil
	}
	nodes := coreinformers.NewNodeInformer(client, 0, cache.Indexers{})
	pods := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{byNode: nodeOfPod},
		func(o *metav1.ListOptions) { o.FieldSelector = "spec.nodeName!=" })
	k.nodes, k.pods, k.podIndex = corelisters.NewNodeLister(nodes.GetIndexer()), corelisters.NewPodLister(pods.GetIndexer()), pods.GetIndexer()

	var group sync.WaitGroup
	defer group.Wait()
	k.instanceQueue, k.podQueue = newQueue[string](s), newQueue[cache.ObjectName](s)
	defer k.instanceQueue.ShutDown()
	defer k.podQueue.ShutDown()
	if err := pods.SetTransform(dropManagedFields); err != nil {
		return err
	}
	if _, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: k.podChanged, UpdateFunc: k.podUpdated, DeleteFunc: k.podDeleted,
	}); err != nil {
		return err
	}
	if _, err := nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: k.nodeUpdated}); err != nil {
		return err
	}
	group.Go(func() { nodes.RunWithContext(ctx) })
	group.Go(func() { pods.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced, pods.HasSynced) {
		return nil
	}
	log.Info("kubelets are running")

	for range instanceWorkers {
		group.Go(func() { work(ctx, log, k.instanceQueue, k.syncInstance) })
	}
	for range podWorkers {
		group.Go(func() { work(ctx, log, k.podQueue, k.syncPod) })
	}
	wait.UntilWithContext(ctx, func(context.Context) {
		c(func(c *cloud.Cloud, _ time.Time) {
			for _, id := range c.TakeChanged() {
				k.instanceQueue.Add(id)
			}
		})
	}, s.Poll)
	return nil
}

// awaitAPIServer spares the informers their backoff, which would make a late API server later still.
func (k *kubelets) awaitAPIServer(ctx context.Context) bool {
	var reported string
	return wait.PollUntilContextCancel(ctx, k.settings.Retry, true, func(ctx context.Context) (bool, error) {
		_, err := k.client.CoreV1().Namespaces().Get(ctx, corev1.NamespaceNodeLease, metav1.GetOptions{})
		if err != nil && err.Error() != reported && ctx.Err() == nil {
			reported = err.Error()
			k.log.Info("waiting for the API server", "cause", err)
		}
		return err == nil, nil
	}) == nil
}

func newQueue[K comparable](s Settings) workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](s.Retry/64, s.Retry))
}

func work[K comparable](ctx context.Context, log *slog.Logger, queue workqueue.TypedRateLimitingInterface[K], do func(context.Context, K) error) {
	for {
		key, closed := queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := do(ctx, key); err == nil {
			queue.Forget(key)
		} else {
			if queue.NumRequeues(key) == 0 && !apierrors.IsConflict(err) && ctx.Err() == nil {
				log.Warn("a kubelet's call failed, and will be retried", "object", key, "error", err)
			}
			queue.AddRateLimited(key)
		}
		queue.Done(key)
	}
}

// instance returns an instance as it is now, and that time. A forgotten one counts as long terminated.
func (k *kubelets) instance(id string) (i cloud.Instance, now time.Time) {
	k.cloud(func(c *cloud.Cloud, at time.Time) {
		var known bool
		if i, known = c.Instance(at, id); !known {
			i = cloud.Instance{ID: id, TerminatedAt: time.Unix(0, 0)}
		}
		now = at
	})
	return i, now
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
