package world

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Apply folds the next message of the log and returns what changed. The world
// keeps the objects in the entry. A message that it has already seen changes nothing.
func (w *World) Apply(entry pb.Entry) []Change {
	w.changes = nil
	if entry.Sequence <= w.Sequence {
		return nil
	}
	before := w.Time
	w.Epoch, w.Sequence = entry.Epoch, entry.Sequence
	if entry.Time.After(w.Time) {
		w.Time = entry.Time.UTC()
	}
	// Once per logged second keeps the cost off the hot path, and needs no state in checkpoints.
	if before.Unix() != w.Time.Unix() {
		w.expire()
	}
	source := w.source(entry.Publisher)
	if source == nil {
		return w.changes
	}
	if entry.Damaged {
		w.distrust(source)
	}
	for _, event := range entry.Events {
		if !w.applySource(source, event) && source.Publisher.Allows(event) {
			w.applyEvent(source, event)
		}
	}
	return w.changes
}

func (w *World) applyEvent(source *Source, event *pb.Event) {
	switch source.Publisher {
	case pb.Watcher:
		w.applyWatcher(source, event)
	case pb.Scheduler:
		w.applyScheduler(event)
	case pb.Launcher:
		w.applyLauncher(source, event)
	case pb.Steward:
		w.applySteward(event)
	}
}

func (w *World) applyWatcher(s *Source, event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_PodUnschedulable:
		w.putPod(s, body.PodUnschedulable)
	case *pb.Event_PodUpdated:
		w.putPod(s, body.PodUpdated)
	case *pb.Event_PodDeleted:
		w.deletePod(body.PodDeleted.GetUid())
	case *pb.Event_NodeUpdated:
		w.putNode(s, body.NodeUpdated)
	case *pb.Event_NodeDeleted:
		w.deleteNode(body.NodeDeleted.GetUid())
	case *pb.Event_PoolUpdated:
		w.putPool(s, body.PoolUpdated)
	case *pb.Event_PoolDeleted:
		w.deletePool(body.PoolDeleted.GetUid())
	case *pb.Event_NodeclassUpdated:
		w.putNodeClass(s, body.NodeclassUpdated)
	case *pb.Event_NodeclassDeleted:
		w.deleteNodeClass(body.NodeclassDeleted.GetUid())
	case *pb.Event_DaemonsetUpdated:
		put(w, s, KindDaemonSet, w.DaemonSets, body.DaemonsetUpdated.GetUid(), body.DaemonsetUpdated)
	case *pb.Event_DaemonsetDeleted:
		drop(w, KindDaemonSet, w.DaemonSets, body.DaemonsetDeleted.GetUid())
	case *pb.Event_NamespaceUpdated:
		put(w, s, KindNamespace, w.Namespaces, body.NamespaceUpdated.GetUid(), body.NamespaceUpdated)
	case *pb.Event_NamespaceDeleted:
		drop(w, KindNamespace, w.Namespaces, body.NamespaceDeleted.GetUid())
	case *pb.Event_PodbudgetUpdated:
		put(w, s, KindPodBudget, w.PodBudgets, body.PodbudgetUpdated.GetUid(), body.PodbudgetUpdated)
	case *pb.Event_PodbudgetDeleted:
		drop(w, KindPodBudget, w.PodBudgets, body.PodbudgetDeleted.GetUid())
	case *pb.Event_NodeclaimUpdated:
		put(w, s, KindNodeClaim, w.NodeClaims, body.NodeclaimUpdated.GetUid(), body.NodeclaimUpdated)
	case *pb.Event_NodeclaimDeleted:
		drop(w, KindNodeClaim, w.NodeClaims, body.NodeclaimDeleted.GetUid())
	default:
		w.applyStorage(s, event)
	}
}

func (w *World) applyStorage(s *Source, event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_ClaimUpdated:
		put(w, s, KindClaim, w.Claims, body.ClaimUpdated.GetUid(), body.ClaimUpdated)
	case *pb.Event_ClaimDeleted:
		drop(w, KindClaim, w.Claims, body.ClaimDeleted.GetUid())
	case *pb.Event_VolumeUpdated:
		put(w, s, KindVolume, w.Volumes, body.VolumeUpdated.GetUid(), body.VolumeUpdated)
	case *pb.Event_VolumeDeleted:
		drop(w, KindVolume, w.Volumes, body.VolumeDeleted.GetUid())
	case *pb.Event_StorageclassUpdated:
		put(w, s, KindStorageClass, w.StorageClasses, body.StorageclassUpdated.GetUid(), body.StorageclassUpdated)
	case *pb.Event_StorageclassDeleted:
		drop(w, KindStorageClass, w.StorageClasses, body.StorageclassDeleted.GetUid())
	case *pb.Event_AttachlimitsUpdated:
		put(w, s, KindAttachLimits, w.AttachLimits, body.AttachlimitsUpdated.GetUid(), body.AttachlimitsUpdated)
	case *pb.Event_AttachlimitsDeleted:
		drop(w, KindAttachLimits, w.AttachLimits, body.AttachlimitsDeleted.GetUid())
	}
}

func (w *World) applyScheduler(event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_LaunchRequested:
		w.requestLaunch(body.LaunchRequested)
	case *pb.Event_PodAssigned:
		w.assign(body.PodAssigned)
	case *pb.Event_PodRelaxed:
		w.relax(body.PodRelaxed)
	case *pb.Event_PodRefused:
		w.refuse(body.PodRefused)
	case *pb.Event_ClassBanned:
		w.ban(body.ClassBanned)
	case *pb.Event_NodeRetired:
		w.retire(body.NodeRetired)
	case *pb.Event_PoolPaused:
		w.pausePool(body.PoolPaused)
	case *pb.Event_ClassPaused:
		w.pauseClass(body.ClassPaused)
	case *pb.Event_MovePlanned:
		w.planMove(body.MovePlanned)
		w.noteReplacements(body.MovePlanned.GetId())
	case *pb.Event_MoveEnded:
		w.endMove(body.MoveEnded)
	case *pb.Event_NodeStayed:
		w.stay(body.NodeStayed)
	case *pb.Event_ShadowReported:
		if w.Shadow = body.ShadowReported; w.Shadow.GetEnded() {
			w.Shadow = nil
		}
		w.changed(KindShadow, "")
	}
}

func (w *World) applyLauncher(s *Source, event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_TypeUpdated:
		put(w, s, KindType, w.Types, body.TypeUpdated.GetName(), body.TypeUpdated)
	case *pb.Event_TypeDeleted:
		drop(w, KindType, w.Types, body.TypeDeleted.GetUid())
	case *pb.Event_NodeclassResolved:
		w.putResolution(body.NodeclassResolved)
	case *pb.Event_LaunchStarted:
		w.startLaunch(body.LaunchStarted)
	case *pb.Event_LaunchSucceeded:
		w.succeedLaunch(body.LaunchSucceeded)
	case *pb.Event_LaunchFailed:
		w.failLaunch(body.LaunchFailed)
	case *pb.Event_InstanceUpdated:
		w.putInstance(body.InstanceUpdated)
	case *pb.Event_InstanceTerminated:
		w.endInstance(body.InstanceTerminated.GetInstanceId())
	case *pb.Event_InstanceInterrupted:
		w.interrupt(body.InstanceInterrupted)
	}
}

func (w *World) applySteward(event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_NodeOpened:
		w.open(body.NodeOpened)
	case *pb.Event_NodeDrained:
		w.drained(body.NodeDrained.GetInstanceId())
	case *pb.Event_NodeKept:
		w.keep(body.NodeKept)
	}
}

func put[V any](w *World, s *Source, kind Kind, m map[string]V, key string, value V) {
	s.mention(kind, key)
	m[key] = value
	w.changed(kind, key)
}

func drop[V any](w *World, kind Kind, m map[string]V, key string) {
	if _, ok := m[key]; ok {
		delete(m, key)
		w.changed(kind, key)
	}
}

func (w *World) now() *timestamppb.Timestamp { return timestamppb.New(w.Time) }

// past reports whether logged time has reached t. An absent time never comes.
func (w *World) past(t *timestamppb.Timestamp) bool { return t != nil && !w.Time.Before(t.AsTime()) }
