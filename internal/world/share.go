package world

import (
	"maps"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Shares lets replicas hold one copy of what they have in common. That saves memory, and lets a round find it in the CPU's cache.
type Shares struct {
	specs  map[string]*sharedSpec  // by hash
	owners map[string]*sharedOwner // by UID
}

// NewShares returns one that knows no pod.
func NewShares() Shares {
	return Shares{specs: map[string]*sharedSpec{}, owners: map[string]*sharedOwner{}}
}

type sharedSpec struct {
	spec  *pb.PodSpec
	users int
}

type sharedOwner struct {
	owner  *pb.Owner
	labels map[string]string // those of its first pod
	users  int
}

// Add replaces parts of a pod with equal ones of the pods that were added before.
func (s Shares) Add(pod *pb.Pod) {
	if hash := pod.GetSpec().GetHash(); hash != "" {
		if s.specs[hash] == nil {
			s.specs[hash] = &sharedSpec{spec: pod.GetSpec()}
		}
		shared := s.specs[hash]
		shared.users++
		if pod.GetSpec() != shared.spec {
			pod.Spec = shared.spec
		}
	}
	if uid := pod.GetOwner().GetUid(); uid != "" {
		if s.owners[uid] == nil {
			s.owners[uid] = &sharedOwner{owner: pod.GetOwner(), labels: pod.GetLabels()}
		}
		shared := s.owners[uid]
		shared.users++
		if pod.GetOwner() != shared.owner && proto.Equal(pod.GetOwner(), shared.owner) {
			pod.Owner = shared.owner
			if maps.Equal(pod.GetLabels(), shared.labels) {
				pod.Labels = shared.labels
			}
		}
	}
}

func (s Shares) clone() Shares {
	c := Shares{specs: make(map[string]*sharedSpec, len(s.specs)), owners: make(map[string]*sharedOwner, len(s.owners))}
	for hash, shared := range s.specs {
		c.specs[hash] = new(*shared)
	}
	for uid, shared := range s.owners {
		c.owners[uid] = new(*shared)
	}
	return c
}

func (s Shares) remove(pod *pb.Pod) {
	if shared := s.specs[pod.GetSpec().GetHash()]; shared != nil {
		shared.users--
		if shared.users == 0 {
			delete(s.specs, pod.GetSpec().GetHash())
		}
	}
	if shared := s.owners[pod.GetOwner().GetUid()]; shared != nil {
		shared.users--
		if shared.users == 0 {
			delete(s.owners, pod.GetOwner().GetUid())
		}
	}
}
