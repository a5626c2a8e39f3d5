package console

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/console/consoletest"
)

func follow(t *testing.T, nats *bustest.Server, staleAfter time.Duration) *Console {
	t.Helper()
	settings := service.DefaultOptions()
	settings.Bus, settings.RetryInterval = nats.Config(), 10*time.Millisecond
	env, err := service.NewEnv("console", settings, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	options := DefaultOptions()
	options.RefreshInterval, options.StaleAfter = time.Millisecond, staleAfter
	c, run := Live(env, options)
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		env.Bus.Close()
	})
	return c
}

func await(t *testing.T, c *Console, what string, holds func(overview) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for tick := time.Tick(10 * time.Millisecond); ; {
		o := get[overview](t, c, "/api/overview")
		if holds(o) {
			return
		}
		select {
		case <-ctx.Done():
			t.Fatalf("waiting for %s, the overview is %+v", what, o)
		case <-tick:
		}
	}
}

func TestLiveFollowsTheLogThroughItsLoss(t *testing.T) {
	nats := bustest.Start(t)
	c := follow(t, nats, time.Hour)
	noLog := func(o overview) bool { return o.State == stateDisconnected && o.Notice == bus.ErrNoLog.Error() }
	await(t, c, "word that there is no log", noLog)

	b := nats.Connect()
	await(t, c, "a stale world", func(o overview) bool { return o.State == stateStale && strings.Contains(o.Notice, "sync") })
	incident().Publish(t, b)
	await(t, c, "the incident", func(o overview) bool { return o.State == stateLive && o.Pending.Total == 1 && len(o.Cost) == 5 })

	nats.Wipe()
	await(t, c, "the loss", func(o overview) bool { return noLog(o) && o.Totals.Nodes == 0 && len(o.Cost) == 0 })
	s := consoletest.New(start, "general")
	s.Fleet(3, 1)
	s.Publish(t, nats.Connect())
	await(t, c, "the new log", func(o overview) bool { return o.State == stateLive && o.Totals.Nodes == 3 && len(o.Cost) == 4 })
}

func TestLiveSaysWhenASourceFallsSilent(t *testing.T) {
	nats := bustest.Start(t)
	incident().Publish(t, nats.Connect())
	await(t, follow(t, nats, time.Millisecond), "staleness", func(o overview) bool {
		return o.State == stateStale && strings.Contains(o.Notice, "the watcher has been silent")
	})
}

func TestLiveReadsTheHistoryBeforeItsCheckpoint(t *testing.T) {
	nats, s := bustest.Start(t), incident()
	b := nats.Connect()
	s.Publish(t, b)
	w, err := replay.Log(b, "test").At(t.Context(), replay.Point{})
	if err != nil {
		t.Fatal(err)
	}
	if err := b.SaveCheckpoint(t.Context(), w.Checkpoint(), 3); err != nil {
		t.Fatal(err)
	}
	s.Node("node-c", consoletest.Spot, nil)
	s.Publish(t, b)

	c := follow(t, nats, time.Hour)
	await(t, c, "all the cost", func(o overview) bool { return o.Sequence == uint64(len(s.Entries)) && o.Cost[0].Instances == 0 })
	var opened []string
	for _, row := range get[[]timelineRow](t, c, "/api/timeline") {
		if row.Type == "node.opened" {
			opened = append(opened, row.Subject.Name)
		}
	}
	if want := []string{"node-c", "node-b", "node-gone", "node-a"}; !slices.Equal(opened, want) {
		t.Errorf("the timeline opened %v, want %v", opened, want)
	}
}

func TestUserDataIsNeverServed(t *testing.T) {
	nats, s := bustest.Start(t), incident()
	s.Add(s.Entries[1].Publisher, s.Entries[1].Events...) // the node class again, outside a sync
	s.Publish(t, nats.Connect())
	c := follow(t, nats, time.Hour)
	await(t, c, "the whole log", func(o overview) bool { return o.Sequence == uint64(len(s.Entries)) })
	if row := get[[]timelineRow](t, c, "/api/timeline")[0]; row.Type != "nodeclass.updated" {
		t.Fatalf("the timeline ends with %s, so it would not show the class anyway", row.Type)
	}
	for _, path := range []string{
		"overview", "nodes", "timeline", "timeline?details=true", "names", "story?kind=node&name=node-b", "story?kind=pod&name=shop/checkout",
	} {
		if response := request(t, c, "/api/"+path); response.Code != http.StatusOK || strings.Contains(response.Body.String(), consoletest.UserData) {
			t.Errorf("%s: %d %s", path, response.Code, response.Body)
		}
	}
}
