package judge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

var (
	// nodeFilters look at one node. They run first.
	nodeFilters = []string{
		names.NodeUnschedulable, names.NodeName, names.TaintToleration, names.NodeAffinity, names.NodePorts,
		names.NodeResourcesFit, names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone,
	}
	// topologyFilters count over all nodes.
	topologyFilters = []string{names.PodTopologySpread, names.InterPodAffinity}
)

// scheduler is kube-scheduler's framework over stores that are filled by hand. Its informers never run.
type scheduler struct {
	framework framework.Framework
	informers informers.SharedInformerFactory
	nodes     *nodeLister
}

func newScheduler(ctx context.Context) (*scheduler, error) {
	metrics.Register()
	defaults, err := latest.Default()
	if err != nil {
		return nil, err
	}
	profile := defaults.Profiles[0]
	profile.Plugins = &config.Plugins{}
	// The framework insists on a queue and a binder, though neither is used.
	for _, name := range slices.Concat([]string{names.PrioritySort, names.DefaultBinder}, nodeFilters, topologyFilters) {
		profile.Plugins.MultiPoint.Enabled = append(profile.Plugins.MultiPoint.Enabled, config.Plugin{Name: name, Weight: 1})
	}
	client := &kubernetes.Clientset{}
	s := &scheduler{
		informers: informers.NewSharedInformerFactory(client, 0),
		nodes:     &nodeLister{SharedLister: schedulercache.NewEmptySnapshot()},
	}
	s.framework, err = frameworkruntime.NewFramework(ctx, plugins.NewInTreeRegistry(), &profile,
		frameworkruntime.WithClientSet(client), frameworkruntime.WithInformerFactory(s.informers),
		frameworkruntime.WithSnapshotSharedLister(s.nodes), frameworkruntime.WithParallelism(1),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(s.informers.Storage().V1().CSINodes().Lister())))
	return s, err
}

// store replaces what the plugins' listers hold.
func (s *scheduler) store(c *Case) error {
	core, storage := s.informers.Core().V1(), s.informers.Storage().V1()
	csiNodes := slices.Clone(c.CSINodes)
	for _, probe := range c.Probes {
		if probe.CSINode != nil {
			csiNodes = append(csiNodes, probe.CSINode)
		}
	}
	return errors.Join(
		replace(core.Namespaces().Informer(), c.Namespaces),
		replace(core.PersistentVolumes().Informer(), c.Volumes),
		replace(core.PersistentVolumeClaims().Informer(), c.Claims),
		replace(storage.StorageClasses().Informer(), c.StorageClasses),
		replace(storage.CSINodes().Informer(), csiNodes),
	)
}

func replace[T runtime.Object](informer cache.SharedIndexInformer, objects []T) error {
	items := make([]any, len(objects))
	for i, o := range objects {
		legacyscheme.Scheme.Default(o)
		items[i] = o
	}
	return informer.GetStore().Replace(items, "")
}

// cycle is one pod's scheduling cycle, after the PreFilters.
type cycle struct {
	pod     *corev1.Pod
	state   fwk.CycleState
	allowed *fwk.PreFilterResult
	status  *fwk.Status
}

func (s *scheduler) begin(ctx context.Context, pod *corev1.Pod) cycle {
	c := cycle{pod: pod, state: framework.NewCycleState()}
	c.allowed, c.status, _ = s.framework.RunPreFilterPlugins(ctx, c.state, pod)
	return c
}

// filter returns nil if the pod may go on the node. A plugin's malfunction is an error, not a rejection.
func (s *scheduler) filter(ctx context.Context, c cycle, node fwk.NodeInfo) (*Rejection, error) {
	status, name := c.status, node.Node().Name
	switch {
	case !status.IsSuccess():
	case !c.allowed.AllNodes() && !c.allowed.NodeNames.Has(name):
		status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "the pod is limited to other nodes by name").WithPlugin("PreFilter")
	default:
		status = s.framework.RunFilterPlugins(ctx, c.state, c.pod, node)
	}
	switch {
	case status.IsSuccess():
		return nil, nil
	case status.IsRejected():
		return &Rejection{Placement{string(c.pod.UID), name}, status.Plugin(), status.Message()}, nil
	default:
		return nil, fmt.Errorf("pod %s on node %s: %w", c.pod.UID, name, status.AsError())
	}
}

// nodeLister is the plugins' view of the nodes. Unlike a snapshot, it lets a node be added and taken away cheaply.
type nodeLister struct {
	fwk.SharedLister // an empty snapshot, for pod groups
	list             []fwk.NodeInfo
}

func (l *nodeLister) NodeInfos() fwk.NodeInfoLister       { return l }
func (l *nodeLister) StorageInfos() fwk.StorageInfoLister { return l }
func (l *nodeLister) List() ([]fwk.NodeInfo, error)       { return l.list, nil }

// The plugins look at the pods of each node that these three return, so too many nodes do no harm.

func (l *nodeLister) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return l.list, nil }

func (l *nodeLister) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return l.list, nil
}

func (l *nodeLister) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return l.list, nil
}

func (l *nodeLister) Get(name string) (fwk.NodeInfo, error) {
	for _, node := range l.list {
		if node.Node().Name == name {
			return node, nil
		}
	}
	return nil, fmt.Errorf("node %q is not in the case", name)
}

func (l *nodeLister) IsPVCUsedByPods(key string) bool {
	return slices.ContainsFunc(l.list, func(node fwk.NodeInfo) bool { return node.GetPVCRefCounts()[key] > 0 })
}
