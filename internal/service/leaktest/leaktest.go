// Package leaktest checks that state ends with its objects. Tests that look only
// at a service's output cannot see what it goes on holding, so this looks inside.
package leaktest

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

var full = flag.Bool("churn.full", false, "churn through 1,000,000 pods and 20,000 nodes, and not a tenth of that")

// A churn is a number of waves, each of which brings so many pods and nodes and then takes them away.
const (
	PodsPerWave  = 1000
	NodesPerWave = 20
	// Span is the virtual time over which the waves are spread.
	Span = 11 * time.Hour
	// Settle is long enough for everything that ends by time to have ended.
	Settle = 3 * time.Hour
	// Slack is how far the live heap may end above its level after the warm-up.
	Slack = 2 << 20
)

// Waves returns how many waves to run.
func Waves() int {
	if *full {
		return 1000
	}
	return 100
}

// Growth warms up with a tenth of the waves, runs them all, and returns how many bytes the
// live heap grew by. Its error is for more than Slack. Each call of churn must end with nothing alive.
func Growth(waves int, churn func(waves int)) (int64, error) {
	churn(waves / 10)
	before := liveHeap()
	churn(waves)
	grown := liveHeap() - before
	runtime.KeepAlive(churn) // and with it the state that is being measured
	if grown > Slack {
		return grown, fmt.Errorf("the live heap grew from %d to %d bytes", before, before+grown)
	}
	return grown, nil
}

func liveHeap() int64 {
	// It takes two collections to empty a sync.Pool.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A Census holds the number of elements in each map, slice and channel that is not empty, by its path.
type Census map[string]int

// Take counts all that root reaches, unexported fields too. It does not look inside other modules' structs.
func Take[T any](root *T) Census {
	w := walker{Census{}, map[visit]bool{}}
	w.walk(reflect.TypeFor[T]().Name(), reflect.ValueOf(root))
	return w.census
}

// Beyond returns an error that names each collection that holds more than it did in baseline.
func (c Census) Beyond(baseline Census) error {
	var left []string
	for _, path := range slices.Sorted(maps.Keys(c)) {
		if c[path] > baseline[path] {
			left = append(left, fmt.Sprintf("%s holds %d, want %d", path, c[path], baseline[path]))
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("state is left over:\n\t%s", strings.Join(left, "\n\t"))
	}
	return nil
}

type visit struct {
	address uintptr
	of      reflect.Type
}

type walker struct {
	census Census
	seen   map[visit]bool
}

func (w walker) count(path string, n int) {
	if n > 0 {
		w.census[path] += n
	}
}

func (w walker) walk(path string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if at := (visit{v.Pointer(), v.Type()}); !v.IsNil() && !w.seen[at] {
			w.seen[at] = true
			w.walk(path, v.Elem())
		}
	case reflect.Interface:
		w.walk(path, v.Elem())
	case reflect.Map:
		w.count(path, v.Len())
		for entries := v.MapRange(); entries.Next(); {
			w.walk(path+"[]", entries.Value())
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice {
			w.count(path, v.Len())
		}
		for i := range v.Len() {
			w.walk(path+"[]", v.Index(i))
		}
	case reflect.Chan:
		w.count(path, v.Len())
	case reflect.Struct:
		w.walkStruct(path, v)
	}
}

func (w walker) walkStruct(path string, v reflect.Value) {
	t := v.Type()
	switch {
	case t == reflect.TypeFor[sync.Map]() && v.CanAddr():
		for _, value := range (*sync.Map)(v.Addr().UnsafePointer()).Range {
			w.count(path, 1)
			w.walk(path+"[]", reflect.ValueOf(value))
		}
	case t.PkgPath() == "sync/atomic" && strings.HasPrefix(t.Name(), "Pointer["):
		load, _ := reflect.PointerTo(t).MethodByName("Load")
		w.walk(path, reflect.NewAt(load.Type.Out(0).Elem(), v.FieldByName("v").UnsafePointer()))
	case t.PkgPath() == "" || strings.HasPrefix(t.PkgPath(), "joiner.sh/"):
		for i := range t.NumField() {
			w.walk(path+"."+t.Field(i).Name, v.Field(i))
		}
	}
}
