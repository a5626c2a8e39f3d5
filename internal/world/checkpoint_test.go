package world_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"joiner.sh/joiner/internal/model/seeded"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// unfolded are the events that only tell what happened. Every other kind must change some generated world.
var unfolded = map[protoreflect.Name]bool{"round_decided": true, "node_admitted": true, "pod_bound": true, "pod_nominated": true}

// TestCheckpointAndTailEqualTheFullFold folds each log twice: straight through, and with a restart before every message.
func TestCheckpointAndTailEqualTheFullFold(t *testing.T) {
	seen := reach{folded: map[protoreflect.Name]bool{}, saved: map[protoreflect.FullName]bool{}}
	seeded.Check(t, 200, func(t *rapid.T) {
		f := folds{whole: world.New(), restarted: world.New(), now: time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC), seen: seen}
		t.Repeat(map[string]func(*rapid.T){
			"episode": func(t *rapid.T) {
				for _, m := range episodeAt(f.now).Draw(t, "messages") {
					f.apply(t, m)
				}
			},
		})
	})
	for i := range bodies.Len() {
		if name := bodies.Get(i).Name(); seen.folded[name] == unfolded[name] {
			t.Errorf("%s changed a world: %t. Put it in a story that gives it something to change, or else in unfolded", name, seen.folded[name])
		}
	}
	messages := pb.File_joiner_v1_checkpoint_proto.Messages()
	for i := range messages.Len() {
		for fields, k := messages.Get(i).Fields(), 0; k < fields.Len(); k++ {
			if name := fields.Get(k).FullName(); !seen.saved[name] {
				t.Errorf("no checkpoint had %s: add a story that sets it", name)
			}
		}
	}
}

// folds is one log, as a reader that never stops and a reader that always restarts have it.
type folds struct {
	whole, restarted *world.World
	now              time.Time
	sequence         uint64
	saved            []byte // the latest checkpoint
	seen             reach
}

func (f *folds) apply(t *rapid.T, m message) {
	// A message with no events comes first, so that what time changes is not put down to the event.
	if m.after > 0 || f.saved == nil {
		f.now = f.now.Add(m.after)
		f.step(t, message{publisher: m.publisher})
	}
	earlier := f.saved
	f.step(t, m)
	if kind := m.kind(); !f.seen.folded[kind] {
		before, after := decode(t, earlier), decode(t, f.saved)
		before.Sequence = after.GetSequence()
		// A publisher's first message, and any during a sync, changes its source whatever the event is.
		if !aboutSource(kind) {
			before.Sources = after.GetSources()
		}
		f.seen.folded[kind] = !proto.Equal(before, after)
	}
}

// step folds a message into both worlds, compares them, and restarts one.
func (f *folds) step(t *rapid.T, m message) {
	f.sequence++
	finishFork := f.whole.Fork()
	f.whole.Apply(m.entry(f.sequence, f.now))
	f.restarted.Apply(m.entry(f.sequence, f.now))
	if f.saved != nil {
		fork := finishFork()
		mustEqual(t, "a fork differs from the world that it was made of", f.saved, fork)
		mustBeCurrent(t, fork)
	}
	f.saved = encode(t, f.whole)
	mustBeCurrent(t, f.whole)
	mustBeCurrent(t, f.restarted)
	mustEqual(t, "the restored fold differs from the full one", f.saved, f.restarted)

	saved := decode(t, f.saved)
	f.seen.note(saved.ProtoReflect())
	var err error
	if f.restarted, err = world.Restore(saved); err != nil {
		t.Fatal(err)
	}
}

func mustEqual(t *rapid.T, fault string, want []byte, w *world.World) {
	if got := encode(t, w); !bytes.Equal(got, want) {
		t.Fatalf("%s (-want +got):\n%s", fault, cmp.Diff(decode(t, want), decode(t, got), protocmp.Transform()))
	}
}

// mustBeCurrent compares what the world keeps ready for rounds with what its collections say.
func mustBeCurrent(t *rapid.T, w *world.World) {
	nodes := slices.SortedFunc(maps.Values(w.Nodes), func(a, b *pb.Node) int { return strings.Compare(a.GetName(), b.GetName()) })
	if len(w.NodeInfos()) != len(nodes) {
		t.Fatalf("%d nodes have %d infos", len(nodes), len(w.NodeInfos()))
	}
	for i, info := range w.NodeInfos() {
		m := w.MachineOfNode(nodes[i])
		var limits *pb.AttachLimits
		for _, other := range world.Sorted(w.AttachLimits) {
			if other.GetNodeName() == m.Node.GetName() {
				limits = other
			}
		}
		if info != w.NodeInfo(m.Node.GetName()) || info.Machine != m || info.Phase != m.Phase() || info.Pool != m.Pool() || info.AttachLimits != limits {
			t.Fatalf("the info of %+v, in phase %d with %v, is %+v", m, m.Phase(), limits, info)
		}
	}
	if want := slices.DeleteFunc(w.Machines(), func(m world.Machine) bool { return m.Node != nil }); !slices.Equal(w.Nodeless(), want) {
		t.Fatalf("the machines with no Node are %v, want %v", w.Nodeless(), want)
	}
}

func encode(t *rapid.T, w *world.World) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(w.Checkpoint())
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t *rapid.T, data []byte) *pb.Checkpoint {
	saved := &pb.Checkpoint{}
	if err := proto.Unmarshal(data, saved); err != nil {
		t.Fatal(err)
	}
	return saved
}

// reach is how far the generated logs got: the kinds of event that changed a world, and the fields that a checkpoint had.
type reach struct {
	folded map[protoreflect.Name]bool
	saved  map[protoreflect.FullName]bool
}

func (r reach) note(m protoreflect.Message) {
	for field, value := range m.Range {
		r.saved[field.FullName()] = true
		if field.IsList() && field.Message() != nil && field.Message().ParentFile() == field.ParentFile() {
			for i := range value.List().Len() {
				r.note(value.List().Get(i).Message())
			}
		}
	}
}

func TestNewerCheckpointIsRefused(t *testing.T) {
	_, err := world.Restore(&pb.Checkpoint{Version: world.CheckpointVersion + 1})
	if err == nil || !strings.Contains(err.Error(), "use a newer release") {
		t.Errorf("got %v, want advice to upgrade", err)
	}
}
