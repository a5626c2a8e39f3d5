package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// CheckpointVersion is the newest checkpoint format that this release reads, and the one it writes.
const CheckpointVersion = 1

// Checkpoint returns the world as a message, the same for equal worlds. It
// shares the world's records, so marshal or clone it before the next Apply.
func (w *World) Checkpoint() *pb.Checkpoint {
	c := &pb.Checkpoint{
		Version: CheckpointVersion, Epoch: w.Epoch, Sequence: w.Sequence, Time: w.now(),
		Pods: Sorted(w.Pods), Nodes: Sorted(w.Nodes), Pools: Sorted(w.Pools), NodeClasses: Sorted(w.NodeClasses),
		DaemonSets: Sorted(w.DaemonSets), Namespaces: Sorted(w.Namespaces), Claims: Sorted(w.Claims),
		Volumes: Sorted(w.Volumes), StorageClasses: Sorted(w.StorageClasses), AttachLimits: Sorted(w.AttachLimits),
		Types: Sorted(w.Types), Resolutions: Sorted(w.Resolutions), Launches: Sorted(w.Launches),
		Boots: Sorted(w.Boots), Instances: Sorted(w.Instances), EndedInstances: Sorted(w.Ended),
		Classes: Sorted(w.Classes), Marks: w.SortedMarks(), Breakers: Sorted(w.Breakers),
		PodBudgets: Sorted(w.PodBudgets), NodeClaims: Sorted(w.NodeClaims), Moves: Sorted(w.Moves), Regrets: Sorted(w.Regrets), Shadow: w.Shadow,
		ClassBreakers: w.SortedClassBreakers(), FailedBoots: Sorted(w.FailedBoots),
	}
	c.Measurements = slices.SortedFunc(maps.Values(w.Measurements), func(a, b *pb.Measurement) int {
		return cmp.Or(cmp.Compare(a.GetNodeClassUid(), b.GetNodeClassUid()), cmp.Compare(a.GetInstanceType(), b.GetInstanceType()))
	})
	for _, publisher := range slices.Sorted(maps.Keys(w.Sources)) {
		c.Sources = append(c.Sources, saveSource(w.Sources[publisher]))
	}
	return c
}

// SortedMarks returns the marks in a fixed order.
func (w *World) SortedMarks() []*pb.Mark {
	return slices.SortedFunc(maps.Values(w.Marks), func(a, b *pb.Mark) int {
		return cmp.Or(
			cmp.Compare(a.GetPoolUid(), b.GetPoolUid()), cmp.Compare(a.GetInstanceType(), b.GetInstanceType()),
			cmp.Compare(a.GetZone(), b.GetZone()), cmp.Compare(a.GetCapacityType(), b.GetCapacityType()),
		)
	})
}

func saveSource(s *Source) *pb.SourceState {
	state := &pb.SourceState{
		Publisher: string(s.Publisher), Synced: s.Synced, HeardAt: timestamppb.New(s.HeardAt), Build: s.Build,
	}
	if s.Syncing() {
		state.SyncId, state.SyncCount = s.sync.id, s.sync.count
		for m := range s.sync.mentioned {
			state.Mentioned = append(state.Mentioned, string(m.Kind)+"/"+m.Key)
		}
		slices.Sort(state.Mentioned)
	}
	return state
}

// Restore returns the world that a checkpoint saved. It keeps the checkpoint's records.
func Restore(c *pb.Checkpoint) (*World, error) {
	if c.GetVersion() < 1 || c.GetVersion() > CheckpointVersion {
		return nil, fmt.Errorf("checkpoint has format version %d, and this release reads up to %d: use a newer release",
			c.GetVersion(), CheckpointVersion)
	}
	w := New()
	w.Epoch, w.Sequence, w.Time, w.Shadow = c.GetEpoch(), c.GetSequence(), c.GetTime().AsTime(), c.GetShadow()
	for _, state := range c.GetSources() {
		w.restoreSource(state)
	}
	load(w.Pods, c.GetPods(), func(p *pb.PodState) string { return p.GetPod().GetUid() })
	load(w.Nodes, c.GetNodes(), (*pb.Node).GetUid)
	load(w.Pools, c.GetPools(), (*pb.Pool).GetUid)
	load(w.NodeClasses, c.GetNodeClasses(), (*pb.NodeClass).GetUid)
	load(w.DaemonSets, c.GetDaemonSets(), (*pb.DaemonSet).GetUid)
	load(w.Namespaces, c.GetNamespaces(), (*pb.Namespace).GetUid)
	load(w.Claims, c.GetClaims(), (*pb.Claim).GetUid)
	load(w.Volumes, c.GetVolumes(), (*pb.Volume).GetUid)
	load(w.StorageClasses, c.GetStorageClasses(), (*pb.StorageClass).GetUid)
	load(w.AttachLimits, c.GetAttachLimits(), (*pb.AttachLimits).GetUid)
	load(w.Types, c.GetTypes(), (*pb.InstanceType).GetName)
	load(w.Resolutions, c.GetResolutions(), (*pb.Resolution).GetUid)
	load(w.Launches, c.GetLaunches(), func(l *pb.LaunchState) string { return l.GetLaunch().GetId() })
	load(w.Boots, c.GetBoots(), (*pb.BootState).GetPlannedId)
	load(w.Instances, c.GetInstances(), func(i *pb.InstanceState) string { return i.GetInstance().GetId() })
	load(w.Ended, c.GetEndedInstances(), (*pb.EndedInstance).GetId)
	load(w.Classes, c.GetClasses(), (*pb.ClassState).GetClass)
	load(w.Breakers, c.GetBreakers(), (*pb.BreakerState).GetPoolUid)
	load(w.ClassBreakers, c.GetClassBreakers(), func(b *pb.BreakerState) ClassKey { return ClassKey{b.GetPoolUid(), b.GetClass()} })
	load(w.FailedBoots, c.GetFailedBoots(), (*pb.FailedBoot).GetInstanceId)
	load(w.PodBudgets, c.GetPodBudgets(), (*pb.PodBudget).GetUid)
	load(w.NodeClaims, c.GetNodeClaims(), (*pb.NodeClaim).GetUid)
	load(w.Moves, c.GetMoves(), func(m *pb.MoveState) string { return m.GetMove().GetId() })
	load(w.Regrets, c.GetRegrets(), (*pb.RegretState).GetPoolUid)
	load(w.Marks, c.GetMarks(), markKey)
	load(w.Measurements, c.GetMeasurements(), func(m *pb.Measurement) MeasurementKey {
		return MeasurementKey{m.GetNodeClassUid(), m.GetInstanceType()}
	})
	for _, state := range c.GetPods() {
		w.shares.Add(state.GetPod())
		w.indexPod(state)
	}
	for _, node := range c.GetNodes() {
		w.indexNode(node)
	}
	w.dropUnknownNotices()
	return w, nil
}

func (w *World) restoreSource(state *pb.SourceState) {
	s := w.source(pb.Publisher(state.GetPublisher()))
	if s == nil {
		return
	}
	s.Synced, s.HeardAt, s.Build = state.GetSynced(), state.GetHeardAt().AsTime(), state.GetBuild()
	if state.GetSyncId() == "" {
		return
	}
	s.sync = &openSync{id: state.GetSyncId(), count: state.GetSyncCount(), mentioned: map[Change]struct{}{}}
	for _, mentioned := range state.GetMentioned() {
		kind, key, _ := strings.Cut(mentioned, "/")
		s.mention(Kind(kind), key)
	}
}

func load[K comparable, V any](into map[K]V, values []V, key func(V) K) {
	for _, value := range values {
		into[key(value)] = value
	}
}
