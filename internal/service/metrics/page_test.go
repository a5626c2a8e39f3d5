package metrics

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestThePageIsCompressedOnRequest(t *testing.T) {
	f := newFixture(t)
	f.everything()
	server := httptest.NewServer(f.store.Handler(f.registry))
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.Client().Do(request) // which asks for gzip, and undoes it
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || !response.Uncompressed || len(page) != len(f.page()) {
		t.Errorf("got %d bytes (gzip: %t, error: %v), want %d through gzip", len(page), response.Uncompressed, err, len(f.page()))
	}
}

// slow is a response that does something else before it takes each write.
type slow struct {
	httptest.ResponseRecorder
	meanwhile func()
}

func (s *slow) Write(p []byte) (int, error) {
	s.meanwhile()
	return len(p), nil
}

// The fold runs while the page waits for its reader, so a lock between them would deadlock.
func TestASlowReaderDoesNotBlockTheFold(t *testing.T) {
	f := newFixture(t)
	f.cluster(20, 20, 1000)
	name := ""
	f.store.Handler(f.registry).ServeHTTP(&slow{meanwhile: func() {
		name += "n"
		f.open(name)
		f.from(pb.Watcher, testPod(name, name, boundTo(name), running))
		f.store.Summarize(f.world)
	}}, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if len(name) < 2 || !strings.Contains(f.page(), `node="`+name+`"`) {
		t.Errorf("the fold ran %d times during the scrape, and its last pod must be on the next page", len(name))
	}
}
