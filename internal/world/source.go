package world

import (
	"fmt"
	"time"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Source is what the world knows of one publisher.
type Source struct {
	Publisher pb.Publisher
	// Synced says that a whole sync has been read, and nothing has been lost since.
	Synced  bool
	HeardAt time.Time // its latest heartbeat or finished sync
	Build   string
	// Reviews says that the scheduler publishes its reviews, as every release but the first does.
	Reviews bool

	sync *openSync
}

type openSync struct {
	id        string
	count     int64
	mentioned map[Change]struct{}
}

// Syncing reports whether a sync has started and not yet finished.
func (s *Source) Syncing() bool { return s != nil && s.sync != nil }

func (s *Source) mention(kind Kind, key string) {
	if s.Syncing() {
		s.sync.mentioned[Change{kind, key}] = struct{}{}
	}
}

// Stale returns why the world must not be acted on, or "" if it may.
func (w *World) Stale(now time.Time, after time.Duration) string {
	for _, publisher := range []pb.Publisher{pb.Watcher, pb.Launcher} {
		source := w.Sources[publisher]
		switch {
		case source == nil || !source.Synced || source.Syncing():
			return fmt.Sprintf("waiting for the %s's sync", publisher)
		case now.Sub(source.HeardAt) > after:
			return fmt.Sprintf("the %s has been silent since %s", publisher, source.HeardAt.Format(time.RFC3339))
		}
	}
	return ""
}

// sourceOf returns nil for a publisher that this release does not know.
func sourceOf(w *World, publisher pb.Publisher) *Source {
	switch publisher {
	case pb.Watcher, pb.Scheduler, pb.Launcher, pb.Steward:
		if w.Sources[publisher] == nil {
			w.Sources[publisher] = &Source{Publisher: publisher}
		}
	}
	return w.Sources[publisher]
}

// applySource folds the events that are about their publisher, and reports whether this was one.
func applySource(w *World, s *Source, event *pb.Event) bool {
	switch body := event.GetBody().(type) {
	case *pb.Event_HeartbeatSent:
		s.HeardAt, s.Build, s.Reviews = w.Time, body.HeartbeatSent.GetBuild(), body.HeartbeatSent.GetReviews()
	case *pb.Event_SyncStarted:
		s.sync = nil // one without an ID is void, as it is in a checkpoint
		if id := body.SyncStarted.GetId(); id != "" {
			s.sync = &openSync{id: id, mentioned: map[Change]struct{}{}}
		}
	case *pb.Event_SyncFinished:
		finishSync(w, s, body.SyncFinished)
	default:
		// Unknown events count too, so that a newer source's sync is whole to an older reader.
		if s.Syncing() {
			s.sync.count++
		}
		return false
	}
	return true
}

func distrust(w *World, s *Source) {
	s.Synced, s.sync = false, nil
	w.changed(KindSource, string(s.Publisher))
}

func finishSync(w *World, s *Source, finish *pb.Sync) {
	sync := s.sync
	if sync == nil || sync.id != finish.GetId() || sync.count != finish.GetCount() {
		distrust(w, s)
		return
	}
	s.Synced, s.HeardAt, s.sync = true, w.Time, nil
	w.changed(KindSource, string(s.Publisher))
	for _, c := range collections {
		c.sweep(w, s, sync.mentioned)
	}
	for uid := range w.Resolutions {
		if s.Publisher == pb.Watcher && w.NodeClasses[uid] == nil {
			drop(w, KindResolution, w.Resolutions, uid)
		}
	}
}
