package service_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"joiner.sh/joiner/internal/service"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// steward starts a replica whose probes hang while it is cut off, and returns the terms that it wins.
func (r *rig) steward(cutOff *atomic.Bool) (*replica, chan *service.Term) {
	p, terms := r.replica(), make(chan *service.Term, 100)
	p.Needs("the API server", func(ctx context.Context) error {
		if cutOff.Load() {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	return p.start(func(ctx context.Context) {
		p.Lead(ctx, pb.Steward, nil, func(ctx context.Context, term *service.Term) error {
			terms <- term
			<-ctx.Done()
			return nil
		})
	}), terms
}

func (p *replica) awaitCutOff() {
	p.rig.Helper()
	p.rig.await("/readyz to name the API server", func() bool { return strings.Contains(fmt.Sprint(p.Ready()), "the API server does not answer") })
}

func TestALeaderThatIsCutOffGivesWay(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var cutOff atomic.Bool
	first, firstTerms := r.steward(&cutOff)
	r.nextTerm(firstTerms)
	_, secondTerms := r.steward(new(atomic.Bool))

	cutOff.Store(true)
	r.must(r.nextTerm(secondTerms).Publish(t.Context(), service.Heartbeat()))
	first.awaitCutOff()
	cutOff.Store(false)
	r.await("the first to stand by again", func() bool { return first.Ready() == nil })
	if len(firstTerms) > 0 {
		t.Error("the replica that gave way had another term")
	}
}

func TestAReplicaThatIsCutOffBeginsNoTerm(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var cutOff atomic.Bool
	cutOff.Store(true)
	p, terms := r.steward(&cutOff)
	p.awaitCutOff()
	if last := r.info().Last; len(terms) > 0 || last > 0 {
		t.Errorf("it had %d terms, and published %d messages", len(terms), last)
	}
	cutOff.Store(false)
	r.nextTerm(terms)
}
