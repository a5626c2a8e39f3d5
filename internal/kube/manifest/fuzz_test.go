package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/aws/catalog"
	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/kube/manifest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// FuzzRead holds that input is either refused by its file's name, or gives events that can be encoded and planned on.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{web, webJSON, pool, pool + "---\n" + web, "&a [*a]", "{<<: [1, {kind: List}], items: [~]}"} {
		f.Add(seed)
	}
	examples, err := filepath.Glob("../../../deploy/examples/*.yaml")
	if len(examples) == 0 {
		f.Fatal("there are no example manifests:", err)
	}
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text) + "\n---\n" + web)
	}
	offline := manifest.Offline{Types: catalog.Bundled()[:8]}
	f.Fuzz(func(t *testing.T, text string) {
		var set manifest.Set
		var events []*pb.Event
		err := set.Read("in.yaml", strings.NewReader(text))
		if err == nil {
			events, err = set.Events()
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), "in.yaml") {
				t.Errorf("the error does not name its file: %v", err)
			}
			return
		}
		if len(events) > 200 {
			return // more replicas cost time, and reach no other code
		}
		if _, err := proto.Marshal(&pb.Batch{Events: events}); err != nil {
			t.Errorf("its events cannot be encoded: %v", err)
		}
		if w, err := set.World(offline); err == nil {
			decide.Decide(w, decide.DefaultSettings(), w.Time).Events(w)
		}
	})
}
