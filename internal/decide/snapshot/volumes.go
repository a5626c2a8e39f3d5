package snapshot

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// tie is one term of the node affinity of a claim's volume.
type tie struct {
	claim string // NAMESPACE/NAME
	term  *pb.NodeTerm
}

// indexTies files each term under the values that it requires. Drivers of local disks use keys of their own, so only a value tells.
func indexTies(storage *storageIndex) map[string][]tie {
	ties := map[string][]tie{}
	for name, claim := range storage.claims {
		if claim.GetEphemeral() || claim.GetDeleting() {
			continue
		}
		for _, term := range storage.volumes[claim.GetVolumeName()].GetNodeAffinity().GetTerms() {
			for _, r := range slices.Concat(term.GetLabels(), term.GetFields()) {
				if r.GetOperator() != pb.Operator_OPERATOR_IN || model.NamesZone(r.GetKey()) {
					continue
				}
				for _, value := range r.GetValues() {
					ties[value] = append(ties[value], tie{name, term})
				}
			}
		}
	}
	return ties
}

// LocalClaim returns, as NAMESPACE/NAME, the first claim whose volume is on a node and would be lost with it, or "".
func (s *Snapshot) LocalClaim(node *pb.Node) (first string) {
	n := &fit.Node{Name: node.GetName(), Labels: fit.Labels{node.GetLabels()}}
	for _, name := range []string{node.GetName(), node.GetLabels()[model.LabelHostname], node.GetInstanceId()} {
		for _, t := range s.tied()[name] {
			if name != "" && (first == "" || t.claim < first) && n.MeetsTerm(t.term) {
				first = t.claim
			}
		}
	}
	return first
}

// Volume returns the volume of one of a pod's claims, or nil if none is known.
func (s *Snapshot) Volume(pod *pb.Pod, claim string) *pb.Volume {
	x := s.storage()
	return x.volumes[x.claims[pod.GetNamespace()+"/"+claim].GetVolumeName()]
}
