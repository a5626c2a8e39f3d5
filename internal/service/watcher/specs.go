package watcher

import (
	"runtime"
	"sync"
	"weak"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// specs lets pods with equal specs share one copy, to save memory. An entry is removed when no pod refers to it.
type specs struct {
	byHash sync.Map // of weak.Pointer[pb.PodSpec]
}

func (s *specs) share(spec *pb.PodSpec) *pb.PodSpec {
	hash := spec.GetHash()
	value, _ := s.byHash.Load(hash)
	if pointer, ok := value.(weak.Pointer[pb.PodSpec]); ok {
		if shared := pointer.Value(); shared != nil {
			return shared
		}
	}
	pointer := weak.Make(spec)
	s.byHash.Store(hash, pointer)
	runtime.AddCleanup(spec, func(hash string) { s.byHash.CompareAndDelete(hash, pointer) }, hash)
	return spec
}
