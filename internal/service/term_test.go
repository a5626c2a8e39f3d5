package service_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// scheduler starts a replica, and returns the terms that it wins.
func (r *rig) scheduler() (*replica, chan *service.Term) {
	p, terms := r.replica(), make(chan *service.Term, 100)
	p.follower = p.Follow(nil)
	return p.start(func(ctx context.Context) {
		p.Lead(ctx, pb.Scheduler, p.follower, func(ctx context.Context, term *service.Term) error {
			terms <- term
			<-ctx.Done()
			return nil
		})
	}), terms
}

func (r *rig) nextTerm(terms chan *service.Term) *service.Term {
	r.Helper()
	r.await("a term", func() bool { return len(terms) > 0 })
	return <-terms
}

func TestStandbyTakesOver(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*replica){
		"from a replica that stops":   func(p *replica) { p.stop() },
		"from one that has lost NATS": func(p *replica) { p.Bus.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			first, firstTerms := r.scheduler()
			term := r.nextTerm(firstTerms)
			second, secondTerms := r.scheduler()
			r.await("the standby to be ready", func() bool { return second.Ready() == nil })
			r.must(term.Publish(t.Context(), &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: &pb.Launch{Id: "l"}}}))
			if a, b := first.metric("joiner_leader"), second.metric("joiner_leader"); a != 1 || b != 0 || len(secondTerms) > 0 {
				t.Fatalf("joiner_leader is %v and %v, and the standby has had %d terms", a, b, len(secondTerms))
			}

			end(first)
			r.nextTerm(secondTerms)
			second.follower.View(func(w *world.World) {
				if w.Launches["l"] == nil {
					t.Error("the new term began without what the last one published")
				}
			})
			r.await("the first to step down", func() bool { return first.metric("joiner_leader") == 0 })
			if term.Publish(t.Context(), service.Heartbeat()) == nil {
				t.Error("the old term can still publish")
			}
		})
	}
}

func TestFencedTermEndsAndAnotherBegins(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p, terms := r.scheduler()
	term := r.nextTerm(terms)
	r.send(pb.Scheduler, "heartbeat.sent", &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}})
	if err := term.Publish(t.Context(), service.Heartbeat()); !errors.Is(err, bus.ErrFenced) {
		t.Fatalf("got %v, want ErrFenced", err)
	}
	r.must(r.nextTerm(terms).Publish(t.Context(), service.Heartbeat()))
	if logs := p.logs.String(); !strings.Contains(logs, bus.ErrFenced.Error()) {
		t.Errorf("the logs do not say why the term ended:\n%s", logs)
	}
}

func TestServicesOutliveNATS(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	watcher := r.source("a")
	p := r.reader(nil)
	p.awaitPods("a")
	r.server.Restart()
	var sequence uint64
	p.follower.View(func(w *world.World) { sequence = w.Sequence })
	r.await("more heartbeats", func() (done bool) {
		p.follower.View(func(w *world.World) { done = w.Sequence > sequence+3 })
		return done
	})
	watcher.list("b")
	r.server.Wipe()
	p.awaitPods("b")
}
