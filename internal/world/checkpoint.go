package world

import (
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
	c := &pb.Checkpoint{Version: CheckpointVersion, Epoch: w.Epoch, Sequence: w.Sequence, Time: w.now(), Shadow: w.Shadow}
	for _, collection := range collections {
		collection.save(w, c)
	}
	for _, publisher := range slices.Sorted(maps.Keys(w.Sources)) {
		c.Sources = append(c.Sources, saveSource(w.Sources[publisher]))
	}
	return c
}

func saveSource(s *Source) *pb.SourceState {
	state := &pb.SourceState{
		Publisher: string(s.Publisher), Synced: s.Synced, HeardAt: timestamppb.New(s.HeardAt), Build: s.Build, Reviews: s.Reviews,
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
		restoreSource(w, state)
	}
	for _, collection := range collections {
		collection.load(w, c)
	}
	indexAllNames(w)
	for _, state := range c.GetPods() {
		w.shares.Add(state.GetPod())
		w.index.add(state)
	}
	for _, node := range c.GetNodes() {
		indexNode(w, node)
	}
	dropUnknownNotices(w)
	indexInfos(w)
	return w, nil
}

func restoreSource(w *World, state *pb.SourceState) {
	s := sourceOf(w, pb.Publisher(state.GetPublisher()))
	if s == nil {
		return
	}
	s.Synced, s.HeardAt, s.Build, s.Reviews = state.GetSynced(), state.GetHeardAt().AsTime(), state.GetBuild(), state.GetReviews()
	if state.GetSyncId() == "" {
		return
	}
	s.sync = &openSync{id: state.GetSyncId(), count: state.GetSyncCount(), mentioned: map[Change]struct{}{}}
	for _, mentioned := range state.GetMentioned() {
		kind, key, _ := strings.Cut(mentioned, "/")
		s.mention(Kind(kind), key)
	}
}
