// Package world folds the log's events into current state, with no I/O.
//
// Everything it remembers has an end: a delete, or an expiry by logged time.
package world

import (
	"iter"
	"maps"
	"slices"
	"time"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// World is the state after one message of the log. Only Apply changes it.
//
// Objects that came in events are never modified, so readers may keep them.
// The *State records are modified in place, and must not be kept across an Apply.
type World struct {
	Epoch    string
	Sequence uint64
	Time     time.Time

	Sources map[pb.Publisher]*Source

	// Kubernetes' objects, by UID.
	Pods           map[string]*pb.PodState
	Nodes          map[string]*pb.Node
	Pools          map[string]*pb.Pool
	NodeClasses    map[string]*pb.NodeClass
	DaemonSets     map[string]*pb.DaemonSet
	Namespaces     map[string]*pb.Namespace
	Claims         map[string]*pb.Claim
	Volumes        map[string]*pb.Volume
	StorageClasses map[string]*pb.StorageClass
	AttachLimits   map[string]*pb.AttachLimits
	PodBudgets     map[string]*pb.PodBudget
	NodeClaims     map[string]*pb.NodeClaim

	Types       map[string]*pb.InstanceType  // by name
	Resolutions map[string]*pb.Resolution    // by node class UID
	Instances   map[string]*pb.InstanceState // by instance ID
	Ended       map[string]*pb.EndedInstance // by instance ID

	Launches     map[string]*pb.LaunchState // by launch ID
	Boots        map[string]*pb.BootState   // by planned node ID
	Marks        map[MarkKey]*pb.Mark
	Classes      map[string]*pb.ClassState // by model.Class
	Measurements map[MeasurementKey]*pb.Measurement
	Breakers     map[string]*pb.BreakerState // by pool UID
	Moves        map[string]*pb.MoveState    // by move ID
	Regrets      map[string]*pb.RegretState  // by pool UID
	// These two bound what is spent on nodes that never serve a pod, as Breakers does for whole pools.
	ClassBreakers map[ClassKey]*pb.BreakerState
	FailedBoots   map[string]*pb.FailedBoot // by instance ID
	// Shadow is the latest report, while the scheduler is in shadow mode.
	Shadow *pb.Shadow

	nodeByName     map[string]*pb.Node
	nodeByInstance map[string]*pb.Node
	pending        podSet
	podsOn         map[string][]Resident          // by node name
	assigned       podIndex                       // by planned node ID
	daemonSpecs    map[string]map[*pb.PodSpec]int // by DaemonSet UID, how many pods have each
	displaced      podIndex                       // by owner UID
	shares         Shares

	changes []Change
}

// New returns an empty world.
func New() *World {
	return &World{
		Sources:        map[pb.Publisher]*Source{},
		Pods:           map[string]*pb.PodState{},
		Nodes:          map[string]*pb.Node{},
		Pools:          map[string]*pb.Pool{},
		NodeClasses:    map[string]*pb.NodeClass{},
		DaemonSets:     map[string]*pb.DaemonSet{},
		Namespaces:     map[string]*pb.Namespace{},
		Claims:         map[string]*pb.Claim{},
		Volumes:        map[string]*pb.Volume{},
		StorageClasses: map[string]*pb.StorageClass{},
		AttachLimits:   map[string]*pb.AttachLimits{},
		Types:          map[string]*pb.InstanceType{},
		Resolutions:    map[string]*pb.Resolution{},
		Instances:      map[string]*pb.InstanceState{},
		Ended:          map[string]*pb.EndedInstance{},
		Launches:       map[string]*pb.LaunchState{},
		Boots:          map[string]*pb.BootState{},
		Marks:          map[MarkKey]*pb.Mark{},
		Classes:        map[string]*pb.ClassState{},
		Measurements:   map[MeasurementKey]*pb.Measurement{},
		Breakers:       map[string]*pb.BreakerState{},
		ClassBreakers:  map[ClassKey]*pb.BreakerState{},
		FailedBoots:    map[string]*pb.FailedBoot{},
		PodBudgets:     map[string]*pb.PodBudget{},
		NodeClaims:     map[string]*pb.NodeClaim{},
		Moves:          map[string]*pb.MoveState{},
		Regrets:        map[string]*pb.RegretState{},
		displaced:      podIndex{},
		nodeByName:     map[string]*pb.Node{},
		nodeByInstance: map[string]*pb.Node{},
		pending:        podSet{},
		podsOn:         map[string][]Resident{},
		assigned:       podIndex{},
		daemonSpecs:    map[string]map[*pb.PodSpec]int{},
		shares:         NewShares(),
	}
}

// NodeNamed returns the node with that name, or nil.
func (w *World) NodeNamed(name string) *pb.Node { return w.nodeByName[name] }

// NodeOf returns an instance's node, or nil.
func (w *World) NodeOf(instanceID string) *pb.Node { return w.nodeByInstance[instanceID] }

// Pending yields the pods for which model.Pending holds, in no order.
func (w *World) Pending() iter.Seq[*pb.PodState] { return maps.Values(w.pending) }

// PodsOn yields the pods that are bound to a node and not finished, in no order.
func (w *World) PodsOn(nodeName string) iter.Seq[*pb.PodState] {
	return func(yield func(*pb.PodState) bool) {
		for _, resident := range w.podsOn[nodeName] {
			if !yield(resident.State) {
				return
			}
		}
	}
}

// Residents returns the pods of PodsOn, until the next Apply.
func (w *World) Residents(nodeName string) []Resident { return w.podsOn[nodeName] }

// DaemonSpecs yields the specs that a DaemonSet's pods have, in no order.
func (w *World) DaemonSpecs(uid string) iter.Seq[*pb.PodSpec] { return maps.Keys(w.daemonSpecs[uid]) }

// Assigned returns the pending pods that are assigned to a planned node, by UID.
func (w *World) Assigned(plannedID string) []*pb.PodState {
	return slices.DeleteFunc(w.Promised(plannedID), (*pb.PodState).GetDisplaced)
}

// Promised returns the pods that have room kept on a planned node, by UID: those of
// Assigned, and displaced pods, which are bound elsewhere and must never be bound again.
func (w *World) Promised(plannedID string) []*pb.PodState { return Sorted(w.assigned[plannedID]) }

// Paused returns why someone has stopped all launches and retirements, or "" if nobody has.
func (w *World) Paused() string {
	reason := ""
	for _, namespace := range w.Namespaces {
		reason = max(reason, namespace.GetPaused())
	}
	return reason
}

// PoolNamed returns the pool with that name, or nil. A NodePool hides a Provisioner of the same name.
func (w *World) PoolNamed(name string) *pb.Pool {
	var found *pb.Pool
	for _, pool := range w.Pools {
		if pool.GetName() != name {
			continue
		}
		if found == nil || pool.GetKind() < found.GetKind() ||
			pool.GetKind() == found.GetKind() && pool.GetUid() < found.GetUid() {
			found = pool
		}
	}
	return found
}

// NodeClassNamed returns the node class with that name, or nil.
func (w *World) NodeClassNamed(name string) *pb.NodeClass {
	var found *pb.NodeClass
	for _, class := range w.NodeClasses {
		if class.GetName() == name && (found == nil || class.GetUid() < found.GetUid()) {
			found = class
		}
	}
	return found
}

// Sorted returns a collection's values in key order, for whatever must not depend on map order.
func Sorted[M ~map[string]V, V any](m M) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
