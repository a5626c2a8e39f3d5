package world

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// MarkKey is a mark's scope. An empty field matches everything.
type MarkKey struct {
	PoolUID, InstanceType, Zone string
	CapacityType                pb.CapacityType
}

func (k MarkKey) compare(o MarkKey) int {
	return cmp.Or(cmp.Compare(k.PoolUID, o.PoolUID), cmp.Compare(k.InstanceType, o.InstanceType),
		cmp.Compare(k.Zone, o.Zone), cmp.Compare(k.CapacityType, o.CapacityType))
}

func markKey(m *pb.Mark) MarkKey {
	return MarkKey{m.GetPoolUid(), m.GetInstanceType(), m.GetZone(), m.GetCapacityType()}
}

func putMark(w *World, mark *pb.Mark) {
	if mark.GetUntil() == nil || w.past(mark.GetUntil()) {
		return
	}
	w.Marks[markKey(mark)] = mark
	w.changed(KindMark, "")
}

func classState(w *World, name string) *pb.ClassState {
	if w.Classes[name] == nil {
		w.Classes[name] = &pb.ClassState{Class: name}
	}
	w.changed(KindClass, name)
	return w.Classes[name]
}

// recordFailure counts one failure per round: launches that fail side by side are not "in a row".
func recordFailure(w *World, launch *pb.Launch, code string) {
	for _, name := range launch.GetClasses() {
		class := classState(w, name)
		if class.GetRoundId() != launch.GetRoundId() || class.GetFailedAt() == nil {
			class.Failures++
			class.RoundId, class.Failed = launch.GetRoundId(), nil
		}
		class.FailedAt, class.Code = w.now(), code
		class.Failed = withOfferings(class.GetFailed(), launch)
		class.Tried = withOfferings(class.GetTried(), launch)
	}
}

// recordSuccess ends a run of failures. Bans stay: success lower down says nothing of what they cover.
func recordSuccess(w *World, launch *pb.Launch) {
	for _, name := range launch.GetClasses() {
		// A sibling launch's success does not make up for a failure in the same round.
		if class := w.Classes[name]; class != nil && class.GetRoundId() != launch.GetRoundId() {
			class.Failures, class.Failed, class.Tried = 0, nil, nil
			w.changed(KindClass, name)
		}
	}
}

func putBan(w *World, ban *pb.Ban) {
	class := classState(w, ban.GetClass())
	class.Failures, class.Bans = 0, append(class.Bans, ban)
}

// forgive forgets the failures of a pool that was edited, so that its pods are planned again at once.
func forgive(w *World, poolUID string) {
	resetBreakers(w, poolUID)
	for _, instance := range w.Instances {
		if instance.GetInstance().GetPool() == w.Pools[poolUID].GetName() {
			instance.Setbacks, instance.SetbackAt, instance.Setback = 0, nil, ""
		}
	}
	for key := range w.Marks {
		if key.PoolUID == poolUID {
			delete(w.Marks, key)
			w.changed(KindMark, "")
		}
	}
	inPool := func(set *pb.OfferingSet) bool { return set.GetPoolUid() == poolUID }
	for name, class := range w.Classes {
		if slices.ContainsFunc(class.GetFailed(), inPool) {
			class.Failures, class.Failed = 0, nil
		}
		class.Tried = slices.DeleteFunc(class.Tried, inPool)
		for i, ban := range class.GetBans() {
			if slices.ContainsFunc(ban.GetOfferings(), inPool) {
				class.Bans[i] = proto.CloneOf(ban)
				class.Bans[i].Offerings = slices.DeleteFunc(class.Bans[i].Offerings, inPool)
			}
		}
		w.changed(KindClass, name)
	}
}

// withOfferings adds a launch's offerings to sets, whose types stay sorted.
func withOfferings(sets []*pb.OfferingSet, launch *pb.Launch) []*pb.OfferingSet {
	pool := launch.GetTemplate().GetPoolUid()
	for _, offering := range launch.GetOfferings() {
		i := slices.IndexFunc(sets, func(s *pb.OfferingSet) bool {
			return s.GetPoolUid() == pool && s.GetZone() == offering.GetZone() &&
				s.GetCapacityType() == offering.GetCapacityType()
		})
		if i < 0 {
			i = len(sets)
			sets = append(sets, &pb.OfferingSet{
				PoolUid: pool, Zone: offering.GetZone(), CapacityType: offering.GetCapacityType(),
			})
		}
		if at, found := slices.BinarySearch(sets[i].GetInstanceTypes(), offering.GetInstanceType()); !found {
			sets[i].InstanceTypes = slices.Insert(sets[i].InstanceTypes, at, offering.GetInstanceType())
		}
	}
	return sets
}
