package metrics

import (
	"iter"
	"sync"
)

// entries maps keys to values that are never modified. Reading it takes no lock,
// so a scrape cannot hold up the fold. Unlike a map, it also shrinks.
type entries[V any] struct{ m sync.Map }

// get returns nil for a key that has no entry.
func (e *entries[V]) get(key string) *V {
	stored, _ := e.m.Load(key)
	value, _ := stored.(*V)
	return value
}

func (e *entries[V]) put(key string, value *V) { e.m.Store(key, value) }
func (e *entries[V]) drop(key string)          { e.m.Delete(key) }
func (e *entries[V]) clear()                   { e.m.Clear() }

func (e *entries[V]) all() iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		for k, v := range e.m.Range {
			key, _ := k.(string)
			value, _ := v.(*V)
			if !yield(key, value) {
				return
			}
		}
	}
}
