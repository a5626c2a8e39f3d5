package world

import (
	"maps"
	"strings"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Family returns the family of an instance type: m5, of m5.large.
func Family(instanceType string) string {
	family, _, _ := strings.Cut(instanceType, ".")
	return family
}

// traits returns an instance as a failed boot would describe it.
func (w *World) traits(instance *pb.InstanceState) *pb.FailedBoot {
	offering := instance.GetInstance().GetOffering()
	return &pb.FailedBoot{
		InstanceId: instance.GetInstance().GetId(), LaunchedAt: instance.GetSince(), Zone: offering.GetZone(),
		Family: Family(offering.GetInstanceType()), Arch: w.Types[offering.GetInstanceType()].GetLabels()[model.LabelArch],
	}
}

// failBoot remembers an instance that never became a Ready node.
func (w *World) failBoot(boot *pb.BootState, instance *pb.InstanceState) {
	if boot.GetBoughtIn() == "" {
		return
	}
	failed := w.traits(instance)
	failed.PoolUid, failed.RoundId, failed.FailedAt = boot.GetTemplate().GetPoolUid(), boot.GetBoughtIn(), w.now()
	for _, other := range w.FailedBoots {
		if other.GetPoolUid() == failed.GetPoolUid() && other.GetRoundId() == failed.GetRoundId() &&
			other.GetZone() == failed.GetZone() && other.GetFamily() == failed.GetFamily() {
			return // one speaks for those that were launched with it
		}
	}
	w.FailedBoots[failed.GetInstanceId()] = failed
	for id, other := range w.Instances {
		if w.NodeOf(id).GetReady() {
			w.clearFailedBoot(failed, other)
		}
	}
}

// clearFailedBoots takes in that an instance's node is Ready.
func (w *World) clearFailedBoots(ready *pb.InstanceState) {
	for _, failed := range w.FailedBoots {
		w.clearFailedBoot(failed, ready)
	}
}

// clearFailedBoot rules out, as the cause of a failure, whatever it shares with a Ready node of its pool that is no older.
func (w *World) clearFailedBoot(failed *pb.FailedBoot, ready *pb.InstanceState) {
	if ready.GetInherited() || ready.GetSince().AsTime().Before(failed.GetLaunchedAt().AsTime()) ||
		ready.GetInstance().GetPool() != w.Pools[failed.GetPoolUid()].GetName() {
		return
	}
	sound := w.traits(ready)
	if failed.GetZone() == sound.GetZone() {
		failed.Zone = ""
	}
	if failed.GetFamily() == sound.GetFamily() {
		failed.Family = ""
	}
	if failed.GetArch() == sound.GetArch() {
		failed.Arch = ""
	}
	if failed.GetZone()+failed.GetFamily()+failed.GetArch() == "" {
		delete(w.FailedBoots, failed.GetInstanceId())
	}
}

func (w *World) expireFailedBoots() {
	maps.DeleteFunc(w.FailedBoots, func(_ string, failed *pb.FailedBoot) bool {
		return w.Time.Sub(failed.GetFailedAt().AsTime()) >= rememberBreaker
	})
}
