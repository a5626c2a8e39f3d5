package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// Karpenter had 38,783 series for as many pending pods and nodes.
func TestSeriesStayWithinBudget(t *testing.T) {
	const pending, nodes, podsPerNode, budget = 6788, 72, 29, 12_000
	f := newFixture(t)
	f.cluster(nodes, podsPerNode, pending)
	series := f.scrape()
	pods := 0
	for _, line := range series {
		if strings.Contains(line, ",namespace=") {
			pods++
		}
	}
	t.Logf("%d series", len(series))
	if want := pending + nodes*podsPerNode; pods != want {
		t.Errorf("%d series name a pod, want one for each of %d", pods, want)
	}
	if len(series) >= budget {
		t.Errorf("there are %d series, want under %d", len(series), budget)
	}
}

// counted is a response that keeps only its size.
type counted struct {
	httptest.ResponseRecorder
	bytes int
}

func (c *counted) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}

// BenchmarkScrape serves Kubernetes' largest supported cluster, 150,000 pods on 5,000 nodes. The target is under a second.
func BenchmarkScrape(b *testing.B) {
	f := newFixture(b)
	f.cluster(5000, 30, 0)
	for _, encoding := range []string{"identity", "gzip"} {
		b.Run(encoding, func(b *testing.B) {
			handler := f.store.Handler(f.registry)
			request := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/metrics", nil)
			request.Header.Set("Accept-Encoding", encoding)
			b.ReportAllocs()
			var response *counted
			for b.Loop() {
				response = &counted{}
				handler.ServeHTTP(response, request)
			}
			b.ReportMetric(float64(response.bytes)/1e6, "MB/page")
		})
	}
}

// BenchmarkSummarize times the only work for which the service holds the world, once per --summary-interval.
func BenchmarkSummarize(b *testing.B) {
	f := newFixture(b)
	f.cluster(5000, 30, 0)
	for b.Loop() {
		f.store.Summarize(f.world)
	}
}
