package world

import (
	"iter"
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Zone returns the zone of the machine's instance, or else of its Node. It is empty until EC2 has answered.
func (m Machine) Zone() string {
	if zone := m.State.GetInstance().GetOffering().GetZone(); zone != "" {
		return zone
	}
	return m.Node.GetLabels()[model.LabelZone]
}

// InOutage reports whether a machine is in a zone that has an outage, whether or not it is dead itself.
func (w *World) InOutage(m Machine) bool { return len(w.Outages) > 0 && w.Outages[m.Zone()] != nil }

// PodsInOutage yields the pods on the dead nodes that an outage lists, if they get successors once they are evicted. They come in no order.
func (w *World) PodsInOutage(outage *pb.Outage) iter.Seq[*pb.PodState] {
	return func(yield func(*pb.PodState) bool) {
		for _, name := range outage.GetNodeNames() {
			for state := range w.PodsOn(name) {
				if succeededInOutage(state.GetPod()) && !yield(state) {
					return
				}
			}
		}
	}
}

// succeededInOutage leaves out a StatefulSet's pod. It has no successor until it has gone, which a dead node cannot confirm.
func succeededInOutage(pod *pb.Pod) bool {
	return pod.GetOwner().GetUid() != "" && !model.Overhead(pod) && !model.Stateful(pod)
}

func declareOutage(w *World, outage *pb.Outage) {
	old := w.Outages[outage.GetZone()]
	put(w, KindOutage, w.Outages, outage.GetZone(), outage)
	for _, id := range outage.GetPlannedIds() {
		endBoot(w, id)
	}
	endDisplacements(w, without(old.GetNodeNames(), outage.GetNodeNames()))
	for state := range w.PodsInOutage(&pb.Outage{NodeNames: without(outage.GetNodeNames(), old.GetNodeNames())}) {
		if replaceable(state.GetPod()) && !state.GetDisplaced() {
			editPod(w, state, func() { state.Displaced = true })
		}
	}
}

func endOutage(w *World, zone string) {
	if outage := w.Outages[zone]; outage != nil {
		drop(w, KindOutage, w.Outages, zone)
		endDisplacements(w, outage.GetNodeNames())
	}
}

// endDisplacements is for the pods of nodes that are no longer part of an outage. AWS may still be taking one of those away.
func endDisplacements(w *World, nodeNames []string) {
	for _, name := range nodeNames {
		if w.NodeInfo(name).Machine.Interrupted() {
			continue
		}
		for state := range w.PodsOn(name) {
			endDisplacement(w, state)
		}
	}
}

func expireOutages(w *World) {
	for zone, outage := range w.Outages {
		if w.past(outage.GetUntil()) {
			endOutage(w, zone)
		}
	}
}

// without returns the names that are not in a sorted list.
func without(names, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}
