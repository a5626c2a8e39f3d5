package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/aws/catalog"
	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	catalogFile = "testdata/catalog.csv"
	region      = "us-east-1"
)

var (
	now         = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	loadCatalog = sync.OnceValues(func() ([]catalog.InstanceType, error) { return catalog.Load(catalogFile) })
)

// scenario is all the input of one round. Its objects are never changed once it is generated.
type scenario struct {
	seed          uint64 // for the choices that a test makes itself, such as a shuffle
	objects       []metav1.Object
	unavailable   []string
	maxNodes      int32
	maxCostMicros int64
}

// all returns a scenario's objects of one type.
func all[T metav1.Object](s scenario) []T {
	var found []T
	for _, o := range s.objects {
		if value, ok := o.(T); ok {
			found = append(found, value)
		}
	}
	return found
}

// named returns the object of one type that has a name, or the zero T.
func named[T metav1.Object](s scenario, name string) (found T) {
	objects := all[T](s)
	if i := slices.IndexFunc(objects, func(o T) bool { return o.GetName() == name }); i >= 0 {
		found = objects[i]
	}
	return found
}

func uid(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

func (s scenario) world() (*world.World, error) {
	types, err := loadCatalog()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(s.objects)
	if err != nil {
		return nil, err
	}
	var set manifest.Set
	if err := set.Read("generated", bytes.NewReader(text)); err != nil {
		return nil, fmt.Errorf("reading the manifest: %w", err)
	}
	return set.World(manifest.Offline{Types: types, Region: region, Unavailable: s.unavailable, Now: now})
}

func (s scenario) settings() *pb.Settings {
	settings := decide.DefaultSettings()
	settings.MaxNodes, settings.MaxCostMicros = s.maxNodes, s.maxCostMicros
	return settings
}

// round is a scenario with the scheduler's answer.
type round struct {
	scenario
	world *world.World
	plan  decide.Plan
}

func (s scenario) decide() (*round, error) {
	w, err := s.world()
	if err != nil {
		return nil, err
	}
	return &round{s, w, decide.Decide(w, s.settings(), now)}, nil
}
