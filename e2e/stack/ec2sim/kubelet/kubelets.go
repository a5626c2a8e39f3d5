// Package kubelet plays the kubelet of every simulated instance against a real API server. It also plays
// what AWS runs beside them: the cloud controller, the CSI drivers and the load balancer's controller.
package kubelet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// Settings pace the kubelets. The first three must be positive.
type Settings struct {
	Poll         time.Duration // between looks for launches and terminations
	Retry        time.Duration // the longest wait before a failed call is made again
	LeaseRenewal time.Duration

	CloudControllerDelay time.Duration // from registration until the Node has its zone and type, and no uninitialized taint
	ReadyDelay           time.Duration // from registration until the Node is Ready, at the least
	DeviceDelay          time.Duration // from Ready until GPUs and the like are advertised, and the CSI drivers register
	NodeDeleteDelay      time.Duration // from the state terminated until the Node is deleted
	CacheLag             time.Duration // how old the taints are by which a kubelet judges a pod

	PodStartTime, PodStopTime time.Duration // for a pod whose annotations do not say

	AttachTime  time.Duration
	UnmountTime time.Duration // from a pod's end until its volume leaves the Node's volumesInUse
	DetachTime  time.Duration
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
	daemonSets    appslisters.DaemonSetLister
	storage       *storage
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
	all := informers.NewSharedInformerFactory(client, 0)
	bound := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(dropManagedFields),
		informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.FieldSelector = "spec.nodeName!=" }))
	nodes, pods := all.Core().V1().Nodes(), bound.Core().V1().Pods()
	k.nodes, k.pods, k.podIndex = nodes.Lister(), pods.Lister(), pods.Informer().GetIndexer()
	k.daemonSets, k.storage = all.Apps().V1().DaemonSets().Lister(), newStorage(client, all, s)

	var group sync.WaitGroup
	defer group.Wait()
	k.instanceQueue, k.podQueue = newQueue[string](s), newQueue[cache.ObjectName](s)
	defer k.instanceQueue.ShutDown()
	defer k.podQueue.ShutDown()
	defer k.storage.queue.ShutDown()
	if err := errors.Join(
		pods.Informer().AddIndexers(cache.Indexers{byNode: nodeOfPod}),
		handle(pods.Informer(), k.podChanged), handle(nodes.Informer(), k.nodeChanged), k.storage.watch(all),
	); err != nil {
		return err
	}
	for _, factory := range []informers.SharedInformerFactory{all, bound} {
		factory.Start(ctx.Done())
		defer factory.Shutdown()
	}
	all.WaitForCacheSync(ctx.Done())
	if bound.WaitForCacheSync(ctx.Done()); ctx.Err() != nil {
		return nil
	}
	log.Info("kubelets are running")

	for range instanceWorkers {
		group.Go(func() { work(ctx, log, k.instanceQueue, k.syncInstance) })
	}
	for range podWorkers {
		group.Go(func() { work(ctx, log, k.podQueue, k.syncPod) })
	}
	for range storageWorkers {
		group.Go(func() { work(ctx, log, k.storage.queue, k.storage.sync) })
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

// handle tells changed of each change to an object. Before is nil if it is new, and after if it is gone.
func handle[T any](informer cache.SharedInformer, changed func(before, after *T)) error {
	typed := func(obj any) *T {
		if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = missed.Obj
		}
		object, _ := obj.(*T)
		return object
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, typed(obj)) },
		UpdateFunc: func(before, after any) { changed(typed(before), typed(after)) },
		DeleteFunc: func(obj any) { changed(typed(obj), nil) },
	})
	return err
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
			i = cloud.Instance{ID: id, State: control.Terminated, StopsAt: time.Unix(0, 0)}
		}
		now = at
	})
	return i, now
}

func (k *kubelets) now() (now time.Time) {
	k.cloud(func(_ *cloud.Cloud, at time.Time) { now = at })
	return now
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
