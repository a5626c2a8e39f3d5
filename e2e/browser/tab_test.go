//go:build browser

package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/console"
	"joiner.sh/joiner/internal/service/console/consoletest"
)

const (
	patience    = time.Minute
	screenshots = "../../bin/screenshots"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// recorded returns the console of a script's recording.
func recorded(t *testing.T, s *consoletest.Script) http.Handler {
	t.Helper()
	source, err := replay.File(s.Record(t), recording.DefaultLimit)
	must(t, err)
	t.Cleanup(func() { _ = source.Close() })
	c, err := console.At(t.Context(), source, replay.Point{}, console.DefaultOptions())
	must(t, err)
	return c.Handler()
}

// live returns the console of a NATS server's log.
func live(t *testing.T, nats *bustest.Server) http.Handler {
	t.Helper()
	settings := service.DefaultOptions()
	settings.Bus = nats.Config()
	env, err := service.NewEnv("console", settings, slog.New(slog.DiscardHandler))
	must(t, err)
	options := console.DefaultOptions()
	options.RefreshInterval, options.StaleAfter = 100*time.Millisecond, time.Hour
	c, run := console.Live(env, options)
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		env.Bus.Close()
	})
	return c.Handler()
}

// tab is a page in a Chromium of its own. Its test fails if a script
// throws, the page breaks its Content-Security-Policy, or it asks another server.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, server, path string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		// No name resolves, so Chromium's own services reach nothing.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Env("TZ=UTC"), chromedp.WSURLReadTimeout(patience))
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stop()
		watching.Wait()
	})
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900)); err != nil {
		t.Fatalf("start Chromium, which must be installed: %v", err)
	}
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// Chromium logs each refused request as an error, and some tests want one.
			if message.Type != chromedp.ConsoleWarning && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the browser's console says: %s", message.Text)
			}
		}
	})
	watching.Go(func() {
		for sent, err := range requests {
			if err != nil {
				return
			}
			if !strings.HasPrefix(sent.Request.URL, server+"/") || sent.Request.Method != http.MethodGet {
				t.Errorf("the page sent %s %s", sent.Request.Method, sent.Request.URL)
			}
		}
	})
	b := &tab{t, ctx}
	b.prefer("light")
	b.do(chromedp.Navigate(server + path))
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	must(b.t, err)
	return value
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}

// until waits for a JavaScript expression to be true.
func (b *tab) until(expression string) {
	b.t.Helper()
	deadline := time.After(patience)
	for tick := time.Tick(20 * time.Millisecond); !run(b, chromedp.Evaluate[bool]("Boolean("+expression+")")); {
		select {
		case <-tick:
		case <-deadline:
			b.screenshot("failed-" + b.t.Name())
			b.t.Fatalf("never true: %s\nThe page says:\n%s", expression, run(b, chromedp.Evaluate[string]("document.body.innerText")))
		}
	}
}

// sees waits for the first element that a selector matches to show some texts.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("(e => e?.checkVisibility() && e.textContent.includes(%s))(document.querySelector(%s))", quote(text), quote(selector)))
	}
}

func (b *tab) screenshot(name string) {
	b.t.Helper()
	must(b.t, os.MkdirAll(screenshots, 0o755))
	must(b.t, os.WriteFile(filepath.Join(screenshots, name+".png"), run(b, chromedp.CaptureScreenshot()), 0o644))
}
