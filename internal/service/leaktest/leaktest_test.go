package leaktest

import (
	"maps"
	"sync"
	"sync/atomic"
	"testing"
)

type holder struct {
	empty   map[string]int
	nested  map[string]map[string]bool
	list    []int
	queue   chan int
	shared  sync.Map
	swapped atomic.Pointer[holder]
	self    *holder
}

func TestTakeFindsEveryKindOfCollection(t *testing.T) {
	h := &holder{empty: map[string]int{}, nested: map[string]map[string]bool{"a": {"x": true}, "b": {"y": true, "z": true}}, queue: make(chan int, 2)}
	h.self = h
	h.queue <- 1
	h.shared.Store("k", &holder{list: []int{1}})
	h.swapped.Store(&holder{list: []int{1, 2}})
	want := Census{
		"holder.nested": 2, "holder.nested[]": 3, "holder.queue": 1,
		"holder.shared": 1, "holder.shared[].list": 1, "holder.swapped.list": 2,
	}
	if got := Take(h); !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if err := Take(h).Beyond(want); err != nil {
		t.Error(err)
	}
	h.empty["left"] = 1
	if err := Take(h).Beyond(want); err == nil {
		t.Error("an entry beyond the baseline passed")
	}
}
