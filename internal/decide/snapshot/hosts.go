package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Host is a node that exists or is on its way, with the pods that it has or will have.
type Host struct {
	*fit.Node
	InstanceID string
	// PlannedID is set while the scheduler may assign more pods to it.
	PlannedID string
	// Leaving says that it takes no more pods, though those on it still count for topology.
	Leaving bool
}

// Hosts returns all the capacity that there is, in a fixed order. Pods that are
// assigned or nominated are counted on their nodes; Waiting returns the others.
func (s *Snapshot) Hosts() []Host {
	w := s.World
	hosts := make([]Host, 0, len(w.Nodes))
	nominated := map[string][]*pb.PodState{}
	for state := range w.Pending() {
		if name := state.GetPod().GetNominatedNodeName(); state.GetPlannedId() == "" && s.Nominated(state.GetPod()) {
			nominated[name] = append(nominated[name], state)
		}
	}
	displaced := map[*pb.PodState]bool{}
	for state := range w.Displaced() {
		displaced[state] = true
	}
	nodes := slices.SortedFunc(maps.Values(w.Nodes), func(a, b *pb.Node) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for i, holding := range s.allHolding(nodes, func(state *pb.PodState) bool { return !displaced[state] }) {
		node := nodes[i]
		host := s.registered(node, holding)
		s.addAll(host.Node, nominated[node.GetName()])
		hosts = append(hosts, host)
	}
	coming := map[string]*pb.InstanceState{}
	for id, instance := range w.Instances {
		if !instance.GetRegistered() && s.booting(instance, nil) && !s.countedByLaunch(instance) {
			coming[id] = instance
		}
	}
	for _, instance := range world.Sorted(coming) {
		id := instance.GetInstance().GetId()
		node := s.predict(id, s.Template(instance), instance.GetInstance().GetOffering())
		s.addDaemons(node, node)
		s.addAll(node, w.Promised(instance.GetPlannedId()))
		hosts = append(hosts, Host{Node: node, InstanceID: id, PlannedID: instance.GetPlannedId()})
	}
	for _, launch := range world.Sorted(w.Launches) {
		hosts = append(hosts, s.requested(launch.GetLaunch())...)
	}
	return hosts
}

// Waiting returns the pending and the displaced pods that have no node yet, by UID.
func (s *Snapshot) Waiting() []fit.Pod {
	var waiting []*pb.Pod
	for state := range s.World.Pending() {
		if state.GetPlannedId() == "" && !s.Nominated(state.GetPod()) {
			waiting = append(waiting, state.GetPod())
		}
	}
	for state := range s.World.Displaced() {
		if state.GetPlannedId() == "" {
			waiting = append(waiting, state.GetPod())
		}
	}
	slices.SortFunc(waiting, func(a, b *pb.Pod) int { return cmp.Compare(a.GetUid(), b.GetUid()) })
	pods := make([]fit.Pod, len(waiting))
	for i, pod := range waiting {
		pods[i] = s.Pod(pod)
	}
	return pods
}

// Nominated reports whether a pod waits for others to leave the node that it is nominated to, which can then take it.
// Any other nomination says nothing, as kube-scheduler never clears that of a pod that does not preempt.
func (s *Snapshot) Nominated(pod *pb.Pod) bool {
	node := s.World.NodeNamed(pod.GetNominatedNodeName())
	if node == nil || leaving(s.World.Instances[node.GetInstanceId()], node) {
		return false
	}
	resolved, now := s.Pod(pod), s.real(node)
	victim := func(other fit.Pod) bool {
		return other.GetDeleting() && other.GetSpec().GetPriority() < pod.GetSpec().GetPriority()
	}
	if now.Check(resolved).OK() && !slices.ContainsFunc(now.Pods, victim) {
		return false
	}
	return s.holding(node, func(other *pb.PodState) bool {
		return !other.GetPod().GetDeleting() && other.GetPod().GetSpec().GetPriority() >= pod.GetSpec().GetPriority()
	}).Check(resolved).OK()
}

// booting reports whether an instance is judged by what it will be, and not by what it is.
func (s *Snapshot) booting(instance *pb.InstanceState, node *pb.Node) bool {
	return instance != nil && !instance.GetOpened() && !leaving(instance, node) &&
		(instance.GetPlannedId() != "" || node.GetLabels()[model.LabelInitialized] == "")
}

func leaving(instance *pb.InstanceState, node *pb.Node) bool {
	return instance.GetRetirement() != nil || instance.GetMoveId() != "" || world.Interrupted(instance) || instance.GetInstance().GetStopping() || node.GetDeleting()
}

// countedByLaunch reports whether EC2 listed an instance before its launch's outcome was logged.
func (s *Snapshot) countedByLaunch(instance *pb.InstanceState) bool {
	return instance.GetPlannedId() == "" && !instance.GetOpened() && s.World.Launches[instance.GetInstance().GetLaunchId()] != nil
}

// Template falls back on the pool as it is now, once the boot has ended or its history is lost.
func (s *Snapshot) Template(instance *pb.InstanceState) *pb.Template {
	if boot := s.World.Boots[instance.GetPlannedId()]; boot != nil {
		return boot.GetTemplate()
	}
	return s.Pool(instance.GetInstance().GetPool()).Template(instance.GetInstance().GetOffering().GetCapacityType(), nil)
}

// real returns a node as kube-scheduler sees it.
func (s *Snapshot) real(node *pb.Node) *fit.Node {
	return s.holding(node, func(*pb.PodState) bool { return true })
}

// allHolding shares the nodes out among the cores, as reading every pod is most of a round in a large cluster.
func (s *Snapshot) allHolding(nodes []*pb.Node, counts func(*pb.PodState) bool) []*fit.Node {
	const share = 500
	all := make([]*fit.Node, len(nodes))
	var reading sync.WaitGroup
	var panicked atomic.Pointer[string]
	for from := 0; from < len(nodes); from += share {
		reading.Go(func() {
			// A panic here would end the process. In the caller's goroutine, the scheduler can survive it.
			defer func() {
				if value := recover(); value != nil {
					panicked.Store(new(fmt.Sprintf("%v\n%s", value, debug.Stack())))
				}
			}()
			for i := from; i < min(from+share, len(nodes)); i++ {
				all[i] = s.holding(nodes[i], counts)
			}
		})
	}
	reading.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause)
	}
	return all
}

// holding returns a node with some of its pods. It is safe for concurrent use.
func (s *Snapshot) holding(node *pb.Node, counts func(*pb.PodState) bool) *fit.Node {
	residents := s.World.Residents(node.GetName())
	n := &fit.Node{
		Name: node.GetName(), Labels: fit.Labels{node.GetLabels()}, Taints: node.GetTaints(), Cordoned: node.GetCordoned(),
		Allocatable: node.GetAllocatable(), AttachLimits: s.limits()[node.GetName()].GetVolumes(), Pods: make([]fit.Pod, 0, len(residents)),
	}
	for _, r := range residents {
		switch {
		case !counts(r.State):
		case r.HasClaims:
			n.Add(s.Pod(r.Pod))
		default:
			n.Add(fit.Bare(r.Pod, r.Spec, r.Labels))
		}
	}
	return n
}

func (s *Snapshot) registered(node *pb.Node, holding *fit.Node) Host {
	instance := s.World.Instances[node.GetInstanceId()]
	host := Host{
		Node: holding, InstanceID: node.GetInstanceId(),
		Leaving: leaving(instance, node) || s.World.Ended[node.GetInstanceId()] != nil,
	}
	if s.booting(instance, node) {
		// Its passing taints and missing devices must not buy a second node.
		will := s.predict(node.GetInstanceId(), s.Template(instance), instance.GetInstance().GetOffering())
		host.Labels = append(host.Labels, will.Labels...)
		host.Taints, host.Cordoned, host.PlannedID = will.Taints, false, instance.GetPlannedId()
		host.Allocatable = &pb.Resources{}
		raise(host.Allocatable, will.Allocatable)
		for name, amount := range model.Amounts(node.GetAllocatable()) {
			model.SetAmount(host.Allocatable, name, amount)
		}
		if host.AttachLimits == nil {
			host.AttachLimits = will.AttachLimits
		}
		s.addDaemons(host.Node, host.Node)
	}
	s.addAll(host.Node, s.World.Promised(instance.GetPlannedId()))
	return host
}

// predict returns the empty node that an offering will become.
func (s *Snapshot) predict(id string, template *pb.Template, offering *pb.Offering) *fit.Node {
	pool, t := s.Pool(template.GetPool()), s.World.Types[offering.GetInstanceType()]
	n := pool.Predict(id, template, offering.GetZone(), t)
	// It is too late to give it the interfaces.
	if !template.GetEfa() && model.Amount(n.Allocatable, model.EFA) > 0 {
		n.Allocatable = proto.CloneOf(n.Allocatable)
		delete(n.Allocatable.GetExtended(), model.EFA)
	}
	return n
}

// requested returns a launch's nodes that EC2 has not answered for. Each has
// the room that it is sure of, whichever offering it becomes.
func (s *Snapshot) requested(launch *pb.Launch) []Host {
	var sure *fit.Node
	var variants []*fit.Node
	for _, offering := range launch.GetOfferings() {
		n := s.predict("", launch.GetTemplate(), offering)
		variants = append(variants, n)
		if sure == nil {
			sure = n.Clone()
			sure.Allocatable, sure.AttachLimits = &pb.Resources{}, maps.Clone(n.AttachLimits)
			raise(sure.Allocatable, n.Allocatable)
			continue
		}
		sure.Alternatives = append(sure.Alternatives, n.Labels)
		for name, amount := range model.Amounts(sure.Allocatable) {
			model.SetAmount(sure.Allocatable, name, min(amount, model.Amount(n.Allocatable, name)))
		}
		sure.AttachLimits[model.DriverEBS] = min(sure.AttachLimits[model.DriverEBS], n.AttachLimits[model.DriverEBS])
	}
	for _, variant := range variants {
		s.addDaemons(sure, variant)
	}
	var hosts []Host
	for _, planned := range launch.GetNodes() {
		if boot := s.World.Boots[planned.GetId()]; sure != nil && boot != nil && boot.GetInstanceId() == "" {
			node := sure.Named(planned.GetId())
			s.addAll(node, s.World.Promised(planned.GetId()))
			hosts = append(hosts, Host{Node: node, PlannedID: planned.GetId()})
		}
	}
	return hosts
}

// addDaemons keeps room on n for the DaemonSets that would run on a node like as, and are not on n yet.
func (s *Snapshot) addDaemons(n, as *fit.Node) {
	for _, daemon := range s.Daemons() {
		present := func(p fit.Pod) bool { return p.GetOwner().GetUid() == daemon.GetOwner().GetUid() }
		if !slices.ContainsFunc(n.Pods, present) && as.Admits(daemon.GetSpec()).OK() {
			n.Add(daemon)
		}
	}
}

func (s *Snapshot) addAll(n *fit.Node, states []*pb.PodState) {
	for _, state := range states {
		n.Add(s.Pod(state.GetPod()))
	}
}
