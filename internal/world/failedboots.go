package world

import (
	"maps"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// traitsOf returns an instance as a failed boot would describe it.
func traitsOf(w *World, instance *pb.InstanceState) *pb.FailedBoot {
	offering := instance.GetInstance().GetOffering()
	return &pb.FailedBoot{
		InstanceId: instance.GetInstance().GetId(), LaunchedAt: instance.GetSince(), Zone: offering.GetZone(),
		Family: model.Family(offering.GetInstanceType()), Arch: w.Types[offering.GetInstanceType()].GetLabels()[model.LabelArch],
	}
}

// failBoot remembers an instance that never became a Ready node.
func failBoot(w *World, boot *pb.BootState, instance *pb.InstanceState) {
	if boot.GetBoughtIn() == "" {
		return
	}
	failed := traitsOf(w, instance)
	failed.PoolUid, failed.RoundId, failed.FailedAt = boot.GetTemplate().GetPoolUid(), boot.GetBoughtIn(), w.now()
	for _, other := range w.FailedBoots {
		if other.GetPoolUid() == failed.GetPoolUid() && other.GetRoundId() == failed.GetRoundId() &&
			other.GetZone() == failed.GetZone() && other.GetFamily() == failed.GetFamily() {
			return // Nodes that were launched together count as one failure.
		}
	}
	w.FailedBoots[failed.GetInstanceId()] = failed
	for id, other := range w.Instances {
		if w.NodeOf(id).GetReady() {
			clearFailedBoot(w, failed, other)
		}
	}
}

// clearFailedBoots takes in that an instance's node is Ready.
func clearFailedBoots(w *World, ready *pb.InstanceState) {
	for _, failed := range w.FailedBoots {
		clearFailedBoot(w, failed, ready)
	}
}

// clearFailedBoot rules out, as the cause of a failure, whatever it shares with a Ready node of its pool that is no older.
func clearFailedBoot(w *World, failed *pb.FailedBoot, ready *pb.InstanceState) {
	if ready.GetInherited() || ready.GetSince().AsTime().Before(failed.GetLaunchedAt().AsTime()) ||
		ready.GetInstance().GetPool() != w.Pools[failed.GetPoolUid()].GetName() {
		return
	}
	sound := traitsOf(w, ready)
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

func expireFailedBoots(w *World) {
	maps.DeleteFunc(w.FailedBoots, func(_ string, failed *pb.FailedBoot) bool {
		return w.Time.Sub(failed.GetFailedAt().AsTime()) >= rememberBreaker
	})
}
