package world

import (
	"fmt"
	"slices"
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

// source returns nil for a publisher that this release does not know.
func (w *World) source(publisher pb.Publisher) *Source {
	switch publisher {
	case pb.Watcher, pb.Scheduler, pb.Launcher, pb.Steward:
		if w.Sources[publisher] == nil {
			w.Sources[publisher] = &Source{Publisher: publisher}
		}
	}
	return w.Sources[publisher]
}

// applySource folds the events that are about their publisher, and reports whether this was one.
func (w *World) applySource(s *Source, event *pb.Event) bool {
	switch body := event.GetBody().(type) {
	case *pb.Event_HeartbeatSent:
		s.HeardAt, s.Build = w.Time, body.HeartbeatSent.GetBuild()
	case *pb.Event_SyncStarted:
		s.sync = nil // one without an ID is void, as it is in a checkpoint
		if id := body.SyncStarted.GetId(); id != "" {
			s.sync = &openSync{id: id, mentioned: map[Change]struct{}{}}
		}
	case *pb.Event_SyncFinished:
		w.finishSync(s, body.SyncFinished)
	default:
		// Unknown events count too, so that a newer source's sync is whole to an older reader.
		if s.Syncing() {
			s.sync.count++
		}
		return false
	}
	return true
}

func (w *World) distrust(s *Source) {
	s.Synced, s.sync = false, nil
	w.changed(KindSource, string(s.Publisher))
}

func (w *World) finishSync(s *Source, finish *pb.Sync) {
	sync := s.sync
	if sync == nil || sync.id != finish.GetId() || sync.count != finish.GetCount() {
		w.distrust(s)
		return
	}
	s.Synced, s.HeardAt, s.sync = true, w.Time, nil
	w.changed(KindSource, string(s.Publisher))
	switch s.Publisher {
	case pb.Watcher:
		sweep(w, sync, KindPod, w.Pods, w.deletePod)
		sweep(w, sync, KindNode, w.Nodes, w.deleteNode)
		sweep(w, sync, KindPool, w.Pools, w.deletePool)
		sweep(w, sync, KindNodeClass, w.NodeClasses, w.deleteNodeClass)
		sweep(w, sync, KindDaemonSet, w.DaemonSets, nil)
		sweep(w, sync, KindNamespace, w.Namespaces, nil)
		sweep(w, sync, KindClaim, w.Claims, nil)
		sweep(w, sync, KindVolume, w.Volumes, nil)
		sweep(w, sync, KindStorageClass, w.StorageClasses, nil)
		sweep(w, sync, KindAttachLimits, w.AttachLimits, nil)
		sweep(w, sync, KindPodBudget, w.PodBudgets, nil)
		sweep(w, sync, KindNodeClaim, w.NodeClaims, nil)
		for uid := range w.Resolutions {
			if w.NodeClasses[uid] == nil {
				drop(w, KindResolution, w.Resolutions, uid)
			}
		}
	case pb.Launcher:
		// Instances stay, as EC2 lists them late. Resolutions end with their classes.
		sweep(w, sync, KindType, w.Types, nil)
	case pb.Scheduler, pb.Steward:
	}
}

// sweep deletes what a sync did not mention, through remove if a plain delete is not enough.
func sweep[V any](w *World, sync *openSync, kind Kind, m map[string]V, remove func(string)) {
	var gone []string
	for key := range m {
		if _, ok := sync.mentioned[Change{kind, key}]; !ok {
			gone = append(gone, key)
		}
	}
	slices.Sort(gone) // one delete can change what the next does
	for _, key := range gone {
		if remove != nil {
			remove(key)
		} else {
			drop(w, kind, m, key)
		}
	}
}
