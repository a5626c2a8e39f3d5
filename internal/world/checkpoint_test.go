package world_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// randomStep logs one event about a few names, in any order at all, as crashes and lag can make it.
func randomStep(l *log, r *rand.Rand) {
	name := func(prefix string) string { return prefix + strconv.Itoa(r.IntN(3)) }
	steps := []func(){
		func() { l.say(pb.Watcher, pod(name("p"), "")) },
		func() { l.say(pb.Watcher, pod(name("p"), name("n"))) },
		func() { l.say(pb.Watcher, podDeleted(name("p"))) },
		func() { id := name(""); l.say(pb.Watcher, node("u"+id, name("n"), "i"+id)) },
		func() { l.say(pb.Watcher, syncStarted("s")) },
		func() { l.say(pb.Watcher, syncFinished("s", r.IntN(3))) },
		func() { l.say(pb.Scheduler, requested(name("l"), l.in(time.Minute), name("p"))) },
		func() { l.say(pb.Launcher, started(name("l"), name("t"))) },
		func() { l.say(pb.Launcher, succeeded(name("l"), name("i"))) },
		func() {
			l.say(pb.Launcher, failed(name("l"), pb.FailureClass_FAILURE_CLASS_CAPACITY, &pb.Mark{Zone: name("z"), Until: l.in(time.Minute)}))
		},
		func() { l.say(pb.Launcher, listed(name("i"))) },
		func() { l.say(pb.Launcher, terminated(name("i"))) },
		func() {
			opening := &pb.Opening{InstanceId: name("i"), Until: l.in(time.Second)}
			l.say(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: opening}})
		},
		func() { l.wait(time.Duration(r.IntN(40)) * time.Second) },
		func() { l.wait(time.Duration(r.IntN(2)) * time.Hour) },
	}
	steps[r.IntN(len(steps))]()
}

func TestCheckpointAndTailEqualTheFullFold(t *testing.T) {
	for seed := range uint64(200) {
		whole, restarted := newLog(), newLog()
		a, b := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 0))
		for step := range 100 {
			randomStep(whole, a)
			randomStep(restarted, b)
			saved := proto.CloneOf(restarted.Checkpoint())
			if !proto.Equal(whole.Checkpoint(), saved) {
				t.Fatalf("seed %d, step %d: the full fold is\n%v\nand the restored one\n%v", seed, step, whole.Checkpoint(), saved)
			}
			if copied := whole.Copy()().Checkpoint(); !proto.Equal(copied, saved) {
				t.Fatalf("seed %d, step %d: the world is\n%v\nand its copy\n%v", seed, step, saved, copied)
			}
			var err error
			if restarted.World, err = world.Restore(saved); err != nil {
				t.Fatal(err)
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
