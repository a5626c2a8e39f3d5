package service

import (
	"context"
	"sync"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Sync publishes a source's full listing. Readers delete what it does not mention.
// The world is stale from the start of a source's term until its first sync.
func (t *Term) Sync(ctx context.Context, listing []*pb.Event) error {
	id, count := bus.NewID(), len(listing)
	listing = t.env.guard.fit(listing, t.MaxEventBytes())
	// What the watcher leaves out is deleted, and a node with it. A count that is wrong deletes nothing.
	if t.publisher != pb.Watcher {
		count = len(listing)
	}
	events := make([]*pb.Event, 0, len(listing)+2)
	events = append(events, &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: id}}})
	events = append(events, listing...)
	events = append(events, &pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: &pb.Sync{Id: id, Count: int64(count)}}})
	if err := t.store(ctx, events); err != nil {
		return err
	}
	t.syncs.done()
	t.env.Log.Info("published a sync", "objects", len(listing))
	return nil
}

// SyncWanted receives when a reader needs a fresh sync. Requests are merged, and backed off.
func (t *Term) SyncWanted() <-chan struct{} { return t.syncs.wanted }

// syncPacer keeps a reader that can never be satisfied from filling the log with syncs.
type syncPacer struct {
	wanted      chan struct{}
	least, most time.Duration

	mu       sync.Mutex
	syncedAt time.Time
	inARow   int
	timer    *time.Timer
}

func (p *syncPacer) init(least, most time.Duration) {
	p.wanted, p.least, p.most = make(chan struct{}, 1), least, most
}

func (p *syncPacer) request() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil || p.syncedAt.IsZero() {
		return // one is coming
	}
	p.timer = time.AfterFunc(time.Until(p.syncedAt.Add(model.Backoff(p.least, p.most, p.inARow))), func() {
		select {
		case p.wanted <- struct{}{}:
		default:
		}
	})
}

func (p *syncPacer) done() {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.syncedAt) > 2*p.most {
		p.inARow = 0
	}
	p.inARow++
	p.syncedAt = time.Now()
}

func (p *syncPacer) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}
