package judge

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// maxOrders bounds the search for an order. Giving up can reject a good plan, but never accept a bad one.
const maxOrders = 20

// trial is the judging of one case.
type trial struct {
	*scheduler
	*Case
	pending map[string]*corev1.Pod   // by NAMESPACE/NAME
	bound   map[string][]*corev1.Pod // by node name
	daemons []*corev1.Pod            // one for each of DaemonSets
}

func (s *scheduler) judge(ctx context.Context, c *Case) (Verdict, error) {
	t := &trial{scheduler: s, Case: c, pending: map[string]*corev1.Pod{}, bound: map[string][]*corev1.Pod{}}
	if err := t.admitAll(ctx); err != nil {
		return Verdict{}, err
	}
	var verdict Verdict
	order := c.Placements
	for range maxOrders {
		rejected, deferred, err := t.placeAll(ctx, order)
		if err != nil {
			return Verdict{}, err
		}
		if verdict.Reordered = verdict.Reordered || deferred; len(rejected) == 0 {
			verdict.Rejected = nil
			err := t.probeAll(ctx, &verdict)
			return verdict, err
		}
		if verdict.Rejected == nil {
			verdict.Rejected = rejected
		}
		if slices.ContainsFunc(rejected, func(r Rejection) bool { return !slices.Contains(topologyFilters, r.Plugin) }) {
			break // the same pods fill the same node in any order
		}
		// An earlier pod may have shut this one out, so it goes first next time.
		first := rejected[0].Placement
		order = append([]Placement{first}, slices.DeleteFunc(slices.Clone(order), func(p Placement) bool { return p == first })...)
	}
	return verdict, nil
}

func (t *trial) admitAll(ctx context.Context) error {
	for _, limitRange := range t.LimitRanges {
		legacyscheme.Scheme.Default(limitRange)
	}
	for _, written := range t.Pods {
		pod, err := admit(ctx, written, t.LimitRanges)
		if err != nil {
			return err
		}
		t.Claims = append(t.Claims, ephemeralClaims(pod)...)
		switch node := pod.Spec.NodeName; {
		case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
			// kube-scheduler's informer leaves these out.
		case node == "":
			t.pending[string(pod.UID)] = pod
		default:
			t.bound[node] = append(t.bound[node], pod)
		}
	}
	for _, set := range t.DaemonSets {
		pod, err := daemonPod(ctx, set, t.LimitRanges)
		if err != nil {
			return err
		}
		t.daemons = append(t.daemons, pod)
	}
	return nil
}

// nodeInfo returns a node with its bound pods and those of its DaemonSets.
func (t *trial) nodeInfo(node *corev1.Node) *framework.NodeInfo {
	info := framework.NewNodeInfo(t.bound[node.Name]...)
	info.SetNode(node)
	for i, set := range t.DaemonSets {
		if runs, _ := daemon.NodeShouldRunDaemonPod(klog.Background(), node, set); runs {
			pod := *t.daemons[i]
			pod.UID, pod.Spec.NodeName = pod.UID+types.UID("@"+node.Name), node.Name
			info.AddPod(&pod)
		}
	}
	return info
}

// placeAll starts afresh and places pods in order. Those that are rejected are tried again while any other succeeds.
func (t *trial) placeAll(ctx context.Context, order []Placement) (rejected []Rejection, deferred bool, err error) {
	if err := t.store(t.Case); err != nil {
		return nil, false, err
	}
	t.nodes.list = nil
	for _, node := range t.Nodes {
		t.nodes.list = append(t.nodes.list, t.nodeInfo(node))
	}
	for {
		var left []Placement
		rejected = nil
		for _, p := range order {
			rejection, err := t.place(ctx, p)
			if err != nil {
				return nil, false, err
			}
			if rejection != nil {
				left, rejected, deferred = append(left, p), append(rejected, *rejection), true
			}
		}
		if len(left) == 0 || len(left) == len(order) {
			return rejected, deferred, nil
		}
		order = left
	}
}

func (t *trial) place(ctx context.Context, p Placement) (*Rejection, error) {
	c, err := t.beginPending(ctx, p.Pod)
	if err != nil {
		return nil, err
	}
	node, err := t.nodes.Get(p.Node)
	if err != nil {
		return nil, err
	}
	if rejection, err := t.filter(ctx, c, node); rejection != nil || err != nil {
		return rejection, err
	}
	pod := *c.pod
	pod.Spec.NodeName = p.Node
	if err := t.provision(&pod, node.Node()); err != nil {
		return nil, fmt.Errorf("making the volumes of pod %s: %w", p.Pod, err)
	}
	info, err := framework.NewPodInfo(&pod)
	if err != nil {
		return nil, err
	}
	node.AddPodInfo(info)
	return nil, nil
}

func (t *trial) beginPending(ctx context.Context, name string) (cycle, error) {
	if t.pending[name] == nil {
		return cycle{}, fmt.Errorf("pod %q is not a pending pod of the case", name)
	}
	return t.begin(ctx, t.pending[name]), nil
}

func (t *trial) probeAll(ctx context.Context, verdict *Verdict) error {
	verdict.Misfits = map[string]int{}
	cycles, fitted := map[string]cycle{}, map[string]bool{}
	for i, probe := range t.Probes {
		if probe.Node == nil {
			return fmt.Errorf("probe %d has no node", i)
		}
		for _, variant := range probe.Variants {
			node := *probe.Node
			node.Labels = make(map[string]string, len(probe.Node.Labels)+len(variant))
			maps.Copy(node.Labels, probe.Node.Labels)
			maps.Copy(node.Labels, variant)
			info := t.nodeInfo(&node)
			for _, name := range probe.Pods {
				if fitted[name] {
					continue
				}
				rejection, err := t.probe(ctx, cycles, name, info)
				switch {
				case err != nil:
					return err
				case rejection != nil:
					verdict.Misfits[rejection.Plugin]++
				default:
					fitted[name], verdict.Fits = true, append(verdict.Fits, Fit{Placement{name, node.Name}, variant})
				}
			}
		}
	}
	return nil
}

// probe tries a pod on one more node. Most nodes fail a filter that looks at no other node, and for those
// one cycle serves. Only the rest need a cycle of their own, which counts the new node and its pods.
func (t *trial) probe(ctx context.Context, cycles map[string]cycle, name string, node *framework.NodeInfo) (*Rejection, error) {
	c, begun := cycles[name]
	if !begun {
		var err error
		if c, err = t.beginPending(ctx, name); err != nil {
			return nil, err
		}
		cycles[name] = c
	}
	if rejection, err := t.filter(ctx, c, node); err != nil || rejection != nil && !slices.Contains(topologyFilters, rejection.Plugin) {
		return rejection, err
	}
	planned := t.nodes.list
	defer func() { t.nodes.list = planned }()
	t.nodes.list = append(t.nodes.list, node)
	return t.filter(ctx, t.begin(ctx, c.pod), node)
}
