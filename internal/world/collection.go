package world

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// collection is what the world does with each of its maps alike.
type collection interface {
	create(w *World)
	fork(from, to *World)
	save(w *World, c *checkpoint)
	load(w *World, c *checkpoint)
	// fold reports whether the event was an update or a delete of one of its objects.
	fold(w *World, s *Source, e *event) bool
	// sweep deletes what a source's sync did not mention.
	sweep(w *World, s *Source, mentioned map[Change]struct{})
}

// table is a collection of records that no sync lists.
type table[K comparable, V proto.Message] struct {
	// in returns its field in a world, and its field in a checkpoint.
	in    func(*World, *checkpoint) (*map[K]V, *[]V)
	key   func(V) K
	order func(K, K) int
	// edited says that the fold changes the records in place, so that a fork needs copies of them.
	edited bool
}

func shared[V proto.Message](key func(V) string, in func(*World, *checkpoint) (*map[string]V, *[]V)) table[string, V] {
	return table[string, V]{in: in, key: key, order: strings.Compare}
}

func edited[V proto.Message](key func(V) string, in func(*World, *checkpoint) (*map[string]V, *[]V)) table[string, V] {
	return table[string, V]{in: in, key: key, order: strings.Compare, edited: true}
}

// noCheckpoint is passed where only the world's field is wanted. It is never written.
var noCheckpoint checkpoint

func (t table[K, V]) of(w *World) *map[K]V {
	records, _ := t.in(w, &noCheckpoint)
	return records
}

func (t table[K, V]) create(w *World) { *t.of(w) = map[K]V{} }

func (t table[K, V]) fork(from, to *World) {
	records := maps.Clone(*t.of(from))
	if t.edited {
		for key, record := range records {
			records[key] = proto.CloneOf(record)
		}
	}
	*t.of(to) = records
}

func (t table[K, V]) save(w *World, c *checkpoint) {
	records, saved := t.in(w, c)
	*saved = sortedBy(*records, t.order)
}

func (t table[K, V]) load(w *World, c *checkpoint) {
	records, saved := t.in(w, c)
	for _, record := range *saved {
		(*records)[t.key(record)] = record
	}
}

func (table[K, V]) fold(*World, *Source, *event) bool          { return false }
func (table[K, V]) sweep(*World, *Source, map[Change]struct{}) {}

func sortedBy[K comparable, V any](records map[K]V, order func(K, K) int) []V {
	values := make([]V, 0, len(records))
	for _, key := range slices.SortedFunc(maps.Keys(records), order) {
		values = append(values, records[key])
	}
	return values
}

// listed is a collection of objects that a source updates, deletes and lists in its syncs.
type listed[V proto.Message] struct {
	table[string, V]
	kind    Kind
	source  pb.Publisher
	updated func(*event) V
	deleted func(*event) *pb.Deletion
	// These are set where it is not enough to store the object, or to drop it.
	put    func(*World, V)
	remove func(w *World, key string)
}

// object describes a kind that the watcher publishes.
func object[V interface {
	proto.Message
	GetUid() string
}](kind Kind, updated func(*event) V, deleted func(*event) *pb.Deletion, in func(*World, *checkpoint) (*map[string]V, *[]V)) listed[V] {
	return listed[V]{table: shared(V.GetUid, in), kind: kind, source: pb.Watcher, updated: updated, deleted: deleted}
}

func (l listed[V]) foldedBy(put func(*World, V), remove func(*World, string)) listed[V] {
	l.put, l.remove = put, remove
	return l
}

func (l listed[V]) fold(w *World, s *Source, e *event) bool {
	if deletion := l.deleted(e); deletion != nil {
		l.delete(w, deletion.GetUid())
		return true
	}
	object := l.updated(e)
	if !object.ProtoReflect().IsValid() {
		return false
	}
	s.mention(l.kind, l.key(object))
	if l.put != nil {
		l.put(w, object)
	} else {
		put(w, l.kind, *l.of(w), l.key(object), object)
	}
	return true
}

func (l listed[V]) delete(w *World, key string) {
	if l.remove != nil {
		l.remove(w, key)
	} else {
		drop(w, l.kind, *l.of(w), key)
	}
}

func (l listed[V]) sweep(w *World, s *Source, mentioned map[Change]struct{}) {
	if s.Publisher != l.source {
		return
	}
	var gone []string
	for key := range *l.of(w) {
		if _, ok := mentioned[Change{l.kind, key}]; !ok {
			gone = append(gone, key)
		}
	}
	slices.Sort(gone) // One delete can change what the next does.
	for _, key := range gone {
		l.delete(w, key)
	}
}

// pods differs from other kinds in that a pod is kept inside its state, and has two events for an update.
type pods struct{ listed[*pb.PodState] }

func podCollection() pods {
	return pods{listed[*pb.PodState]{
		kind: KindPod, source: pb.Watcher, remove: deletePod,
		table: edited(func(p *pb.PodState) string { return p.GetPod().GetUid() },
			func(w *World, c *checkpoint) (*map[string]*pb.PodState, *[]*pb.PodState) { return &w.Pods, &c.Pods }),
	}}
}

// fork leaves the pods to Fork, which copies them after it has let go of the world.
func (pods) fork(_, _ *World) {}

func (pods) fold(w *World, s *Source, e *event) bool {
	var pod *pb.Pod
	switch body := e.GetBody().(type) {
	case *pb.Event_PodUnschedulable:
		pod = body.PodUnschedulable
	case *pb.Event_PodUpdated:
		pod = body.PodUpdated
	case *pb.Event_PodDeleted:
		deletePod(w, body.PodDeleted.GetUid())
		return true
	default:
		return false
	}
	s.mention(KindPod, pod.GetUid())
	putPod(w, pod)
	return true
}

func put[V any](w *World, kind Kind, m map[string]V, key string, value V) {
	m[key] = value
	w.changed(kind, key)
}

func drop[V any](w *World, kind Kind, m map[string]V, key string) {
	if _, ok := m[key]; ok {
		delete(m, key)
		w.changed(kind, key)
	}
}
