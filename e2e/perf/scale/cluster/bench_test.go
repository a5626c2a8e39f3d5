package cluster_test

import (
	"syscall"
	"testing"
	"time"

	"joiner.sh/joiner/e2e/perf/scale/cluster"
	"joiner.sh/joiner/internal/decide"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkLargest runs each step that reads the whole world, at 5,000 nodes and without NATS, so that it can be profiled.
func BenchmarkLargest(b *testing.B) {
	c, w := running(b, 5000)
	settings := decide.DefaultSettings()
	measure := func(name string, step func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			before := cpuTime(b)
			for b.Loop() {
				step()
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
	launch := func(name string, events ...*pb.Event) {
		publish(b, w, pb.Watcher, events...)
		measure(name, func() { decide.Decide(w, settings, w.Time) })
		for _, event := range events {
			publish(b, w, pb.Watcher, cluster.Deleted(event.GetPodUnschedulable()))
		}
	}
	launch("plain", c.Lone(false))
	launch("spread", c.Lone(true))
	measure("retire", func() { decide.Retire(w, settings, w.Time) })
	measure("copy", func() { w.Fork()() })
	measure("move", func() { decide.Move(w, settings, w.Time) })
	measure("checkpoint", func() { w.Checkpoint() })
	launch("burst", c.Burst(20_000)...)
}
