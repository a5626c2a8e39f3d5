package scheduler

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

// Besides the world, which e2e/perf/churn covers, the scheduler has only state of a fixed size, and so nothing to churn.
// A field that can grow needs a churn test of its own.
func TestNothingButTheWorldCanGrow(t *testing.T) {
	var check func(path string, of reflect.Type)
	check = func(path string, of reflect.Type) {
		switch kind := of.Kind(); {
		case of == reflect.TypeFor[time.Time]():
		case kind == reflect.Struct:
			for field := range of.Fields() {
				check(path+"."+field.Name, field.Type)
			}
		case kind > reflect.Complex128 && kind != reflect.String:
			t.Errorf("%s is a %s, which can grow", path, of)
		}
	}
	given := []string{"settings", "decider", "term", "outbox", "proposal"} // The next step empties the last two.
	for _, of := range []reflect.Type{reflect.TypeFor[Core](), reflect.TypeFor[term]()} {
		for field := range of.Fields() {
			if !slices.Contains(given, field.Name) {
				check(field.Name, field.Type)
			}
		}
	}
}
