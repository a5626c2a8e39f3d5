package replay_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// lifetime is a log with a fallback from spot, and a move from its plan to its evictions.
func lifetime(t testing.TB) []pb.Entry {
	return replaytest.New(t).FallBack().PlanMove().Taint().Replace().StartMove().Evict().Entries
}

func marshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// own returns an entry with events of its own, as a world keeps those that it folds.
func own(entry pb.Entry) pb.Entry {
	entry.Events = proto.CloneOf(&pb.Batch{Events: entry.Events}).GetEvents()
	return entry
}

// decideAndTell runs each kind of round, and words what it would publish.
func decideAndTell(w *world.World) {
	for _, kind := range []pb.RoundKind{pb.RoundKind_ROUND_KIND_LAUNCH, pb.RoundKind_ROUND_KIND_RETIREMENT, pb.RoundKind_ROUND_KIND_MOVE} {
		plan, _ := decide.Again(kind, w, decide.DefaultSettings(), w.Time)
		story.Events(w, pb.Entry{Publisher: pb.Scheduler, Events: plan.Events(w)})
	}
	story.StatusOf(w, w.Time, story.DefaultStaleAfter)
}

// foldAndTell folds entries, words each, and tells the stories of a pod and a node.
func foldAndTell(t *testing.T, w *world.World, entries []pb.Entry) {
	tellers := []*story.Teller{
		story.NewTeller(story.Subject{Kind: story.KindPod, Name: replaytest.Web, ID: "uid-web"}, w),
		story.NewTeller(story.Subject{Kind: story.KindNode, Name: replaytest.Node, ID: replaytest.Instance}, w),
	}
	for _, entry := range entries {
		entry = own(entry)
		w.Apply(entry)
		for _, event := range story.Events(w, entry) {
			if model.Printable(event.Text) != event.Text {
				t.Errorf("#%d is not safe for a terminal: %q", entry.Sequence, event.Text)
			}
		}
		for _, teller := range tellers {
			teller.Observe(w, entry)
		}
	}
	for _, teller := range tellers {
		teller.Story(w, w.Time, story.DefaultStaleAfter)
	}
}

// FuzzEvents replaces one message of a log. Whatever it holds, the world can be decided on and
// told, and a checkpoint taken after it, with its tail, equals the full fold.
func FuzzEvents(f *testing.F) {
	log := lifetime(f)
	for i, entry := range log {
		f.Add(uint(i), marshal(f, &pb.Batch{Events: entry.Events}))
	}
	f.Fuzz(func(t *testing.T, position uint, data []byte) {
		var batch pb.Batch
		if proto.Unmarshal(data, &batch) != nil {
			return // readers skip it
		}
		at := position % uint(len(log))
		changed, tail := log[at], log[at+1:]
		changed.Events = batch.GetEvents()
		full := world.New()
		foldAndTell(t, full, append(log[:at:at], changed))
		decideAndTell(full)

		var saved pb.Checkpoint
		must(t, proto.Unmarshal(marshal(t, full.Checkpoint()), &saved))
		restored, err := world.Restore(&saved)
		must(t, err)
		foldAndTell(t, full, tail)
		for _, entry := range tail {
			if restored.Apply(own(entry)); entry.Events[0].GetRoundDecided() != nil {
				decideAndTell(restored)
			}
		}
		decideAndTell(restored)
		if got, want := restored.Checkpoint(), full.Checkpoint(); !proto.Equal(got, want) {
			t.Errorf("a checkpoint at #%d and its tail give\n%v\nand the full fold gives\n%v", changed.Sequence, got, want)
		}
	})
}

// FuzzCheckpoint starts from any checkpoint, as a recording may hold, and folds the rest of a log onto it.
func FuzzCheckpoint(f *testing.F) {
	log, w := lifetime(f), world.New()
	for i, entry := range log {
		if w.Apply(own(entry)); i%4 == 0 {
			f.Add(marshal(f, w.Checkpoint()))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var saved pb.Checkpoint
		if proto.Unmarshal(data, &saved) != nil {
			return
		}
		w, err := world.Restore(&saved)
		if err != nil {
			return
		}
		decideAndTell(w)
		foldAndTell(t, w, log[min(w.Sequence, uint64(len(log))):])
		decideAndTell(w)
	})
}
