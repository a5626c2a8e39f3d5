package service_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"joiner.sh/joiner/internal/service"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAServiceThatKeepsLosingItsTermIsNotReady(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var mended atomic.Bool
	address, _ := r.serveDefinition(service.Definition{Name: "sample", Run: func(ctx context.Context, env *service.Env) error {
		env.Lead(ctx, pb.Scheduler, nil, func(ctx context.Context, term *service.Term) error {
			if !mended.Load() {
				return errors.New("the same fault again")
			}
			return idle(env)(ctx, term)
		})
		return nil
	}}, "--retry-interval=20ms", "--heartbeat-interval=1s", "--stale-after=3s")
	readyz := func(wantStatus int, want string) func() bool {
		return func() bool {
			status, body := r.get(address, "/readyz")
			return status == wantStatus && strings.Contains(body, want)
		}
	}
	r.await("/readyz to give the cause", readyz(http.StatusServiceUnavailable, "the same fault again"))
	r.expect(address, "/healthz", http.StatusOK, "ok") // a restart would mend nothing
	mended.Store(true)
	r.await("a term that lasts", readyz(http.StatusOK, "ok"))
}

func TestOneLostTermIsCountedAndNoMore(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p, terms := r.scheduler()
	term := r.nextTerm(terms)
	r.send(pb.Scheduler, "heartbeat.sent", &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}})
	if term.Publish(t.Context(), service.Heartbeat()) == nil {
		t.Fatal("the term was not fenced")
	}
	r.nextTerm(terms)
	r.must(p.Ready())
	p.stop() // which is no loss
	if lost := p.metric("joiner_terms_lost_total"); lost != 1 {
		t.Errorf("%v terms are counted as lost, want 1", lost)
	}
}

func TestAnOldNATSIsNamed(t *testing.T) {
	t.Parallel()
	for version, works := range map[string]bool{"2.10.29": false, "2.9.0": false, "2.11.0-RC.1": true, "3.0.0": true} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.must(r.raw.DeleteStream(t.Context(), streamName))
			p := r.replica(func(o *service.Options) { o.Bus.URL = r.server.AsVersion(version) })
			p.start(func(ctx context.Context) {
				p.Lead(ctx, pb.Scheduler, p.Follow(nil), idle(p.Env))
			})
			want := "NATS is version " + version + ", and Joiner needs 2.11 or later"
			r.await("a term, or the message", func() bool {
				logs := p.logs.String()
				return strings.Contains(logs, "now the active replica") || strings.Contains(logs, want)
			})
			if err := p.Ready(); strings.Contains(fmt.Sprint(err), want) == works {
				t.Errorf("/readyz says %v", err)
			}
		})
	}
}
