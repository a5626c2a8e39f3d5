package console

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/service/console/consoletest"
)

// measure also reports CPU time, which other work on the machine disturbs far less than the clock.
func measure(b *testing.B, work func()) {
	used := func() float64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	before := used()
	for b.Loop() {
		work()
	}
	b.ReportMetric((used()-before)/float64(b.N), "cpu-ms/op")
}

// BenchmarkLargeCluster has 5,000 nodes and 150,000 pods.
func BenchmarkLargeCluster(b *testing.B) {
	s := consoletest.New(start, "general")
	s.Fleet(5000, 30)
	path := s.Record(b)
	var c *Console
	load := func() {
		var err error
		if c, err = openFile(b, path, replay.Point{}); err != nil {
			b.Fatal(err)
		}
	}
	b.Run("open", func(b *testing.B) { measure(b, load) })
	if c == nil { // -bench left it out
		load()
	}
	b.Run("read the world", func(b *testing.B) { measure(b, func() { c.takeGlance(b.Context()) }) })

	c.options.RefreshInterval, c.options.StoryTimeout = time.Hour, time.Hour
	c.look(b.Context())
	ask := func(paths ...string) func(*testing.B) {
		return func(b *testing.B) {
			var size int
			measure(b, func() {
				size = 0
				for _, path := range paths {
					response := request(b, c, path)
					if size += response.Body.Len(); response.Code != http.StatusOK {
						b.Fatal(response.Body)
					}
				}
			})
			b.ReportMetric(float64(size)/1000, "kB")
		}
	}
	b.Run("refresh a page", ask("/api/overview", "/api/nodes?sort=cpu", "/api/timeline"))
	b.Run("suggest names", ask("/api/names?containing=web-4"))
	b.Run("story", ask("/api/story?kind=node&name=node-4999"))
}
