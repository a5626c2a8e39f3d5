package metrics

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestCostSeriesAddUpAndEndWithTheirObjects(t *testing.T) {
	f := opened(t)
	f.from(pb.Launcher, testType())
	f.open("a")
	half := func(p *pb.Pod) { p.Spec.Requests = &pb.Resources{CpuMilli: 2000, MemoryBytes: 20 * gib} }
	quarter := func(p *pb.Pod) { p.Spec.Requests = &pb.Resources{CpuMilli: 2000} }
	f.from(pb.Watcher, testNode("a", func(n *pb.Node) { n.Allocatable = &pb.Resources{CpuMilli: 4000, MemoryBytes: 40 * gib} }),
		testPod("1", "web", boundTo("a"), half), testPod("2", "agent", boundTo("a"), daemon, quarter))
	for range 2 {
		f.want("namespace_hourly", `joiner_namespace_hourly_cost_dollars{namespace="shop"} 0.02`)
		f.want("daemonset_hourly", `joiner_pool_daemonset_hourly_cost_dollars{nodepool="general"} 0.01`)
		f.want("idle_hourly", `joiner_pool_idle_hourly_cost_dollars{nodepool="general"} 0.01`)
		f.restart(true)
	}
	f.from(pb.Watcher, podDeleted("1"), poolDeleted("pool"))
	f.want("_hourly_cost", `joiner_pool_daemonset_hourly_cost_dollars 0.01`, `joiner_pool_idle_hourly_cost_dollars 0.03`)
	f.terminate("a")
	f.want("_hourly_cost")
}

func TestNamespacesHaveBoundedSeries(t *testing.T) {
	f := newFixture(t)
	f.from(pb.Launcher, testType())
	f.open("a")
	for i := range maxNamespaces + 50 {
		f.from(pb.Watcher, testPod(fmt.Sprint(i), "web", boundTo("a"), func(p *pb.Pod) { p.Namespace = fmt.Sprint("preview-", i) }))
	}
	if all, other := f.matching("namespace_hourly"), f.matching(`namespace="(other)"`); len(all) != maxNamespaces+1 || len(other) != 1 {
		t.Errorf("there are %d series, with %q for the rest", len(all), other)
	}
}

// The logs are recordings, as a live log's times are those of the wall clock.
func TestEachHourIsStoredOnce(t *testing.T) {
	server := bustest.Start(t)
	store, ctx := server.Connect(), t.Context()
	l := replaytest.New(t).FallBack()
	// Each keeper is a replica that has just started.
	keep := func(label string) {
		t.Helper()
		source, err := replay.File(l.File(), recording.DefaultLimit)
		if err != nil {
			t.Fatal(err)
		}
		defer source.Close()
		k := &keeper{bus: store, source: source, label: label, storedUntil: newStoredUntil()}
		if err := k.keep(ctx, time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	want := func(hours ...string) {
		t.Helper()
		var got []string
		starts, err := store.StoredHours(ctx)
		if err == nil {
			err = store.LoadHours(ctx, starts, func(hour bus.Hour) error {
				period, err := bill.Decode(hour.Data)
				total := bill.Total(bill.Group(period.Lines, bill.ByPool)).Total
				got = append(got, fmt.Sprintf("%s %s %.3f", hour.Start.Format("15:04"), period.Label, float64(total)/1e6))
				return err
			})
		}
		if err != nil || !slices.Equal(got, hours) {
			t.Errorf("the store has %s (error: %v), want %s", strings.Join(got, ", "), err, strings.Join(hours, ", "))
		}
	}
	l.Wait(59 * time.Minute)
	keep("first")
	want()
	l.Wait(90 * time.Minute)
	keep("first")
	want("14:00 first 0.192", "15:00 first 0.192")

	// A replica that is slower than another comes to save an hour that is there.
	if err := store.SaveHour(ctx, bus.Hour{Start: replaytest.Start, Data: []byte("late")}); err != nil {
		t.Fatal(err)
	}
	server.Restart()
	store = server.Connect()
	l.Vacate().GiveBack().Wait(2 * time.Hour)
	keep("second")
	want("14:00 first 0.192", "15:00 first 0.192", "16:00 second 0.096", "17:00 second 0.000")
}
