package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/service"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// replica runs the service until the test ends, and returns its page once it is ready.
func replica(t *testing.T, server *bustest.Server) func() string {
	t.Helper()
	options := service.DefaultOptions()
	options.Bus, options.RetryInterval = server.Config(), 20*time.Millisecond
	env, err := service.NewEnv("metrics", options, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(env.Bus.Close)
	t.Cleanup(running.Wait)
	store := NewStore(Options{PerObject: true, StaleAfter: time.Hour, Now: time.Now})
	running.Go(func() { run(t.Context(), env, store, 20*time.Millisecond) })
	until(t, "the service to be ready", func() bool { return env.Ready() == nil })
	return func() string {
		response := httptest.NewRecorder()
		store.Handler(env.Registry).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		return response.Body.String()
	}
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ticks := time.Tick(10 * time.Millisecond); !done(); <-ticks {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestASecondReplicaShowsTheSameObjectsAndCountsOnlyNews(t *testing.T) {
	server := bustest.Start(t)
	connection := server.Connect()
	publish := func(publisher pb.Publisher, events ...*pb.Event) {
		writer, err := connection.Writer(t.Context(), publisher)
		if err == nil {
			_, err = writer.Publish(t.Context(), events...)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	shows := func(page func() string, text string) {
		t.Helper()
		until(t, text, func() bool { return strings.Contains(page(), text) })
	}
	failure := &pb.Event{Body: &pb.Event_LaunchFailed{LaunchFailed: &pb.LaunchFailure{Class: pb.FailureClass_FAILURE_CLASS_QUOTA}}}

	first := replica(t, server)
	publish(pb.Watcher, testPod("1", "deleted"), podDeleted("1"), testPod("2", "alive"))
	publish(pb.Launcher, failure)
	shows(first, `{class="quota"} 1`)

	second := replica(t, server)
	if page := second(); !strings.Contains(page, `name="alive"`) || strings.Contains(page, `name="deleted"`) {
		t.Errorf("a ready replica does not show the present:\n%s", page)
	}
	publish(pb.Launcher, failure)
	publish(pb.Watcher, testPod("3", "last"))
	shows(second, `name="last"`)
	shows(second, `{class="quota"} 1`)
	shows(first, `{class="quota"} 2`)

	// A new log is a new world, and nothing of the old one may stay.
	server.Wipe()
	connection = server.Connect()
	publish(pb.Watcher, testPod("4", "afresh"))
	shows(first, `name="afresh"`)
	if strings.Contains(first(), `name="alive"`) {
		t.Error("a pod of the lost log is still shown")
	}
}
