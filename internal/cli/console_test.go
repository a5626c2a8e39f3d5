package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/service/console/consoletest"
)

// consoleShows runs the command until its overview holds a text, and then stops it.
func consoleShows(t *testing.T, want string, args ...string) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	printed, out := io.Pipe()
	cmd := newConsole()
	cmd.SetArgs(append([]string{"--listen=127.0.0.1:0", "--refresh-interval=10ms"}, args...))
	cmd.SetOut(out)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.ExecuteContext(ctx)
		_ = out.Close()
	}()
	line, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		return <-ended
	}
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(line) + "api/overview"
	for got := ""; !strings.Contains(got, want); <-time.After(10 * time.Millisecond) {
		latest, err := fetchOverview(ctx, url)
		if err != nil {
			t.Fatalf("%v\nwant %s in %s", err, want, got)
		}
		got = latest
	}
	cancel()
	return <-ended
}

func fetchOverview(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestConsole(t *testing.T) {
	nats, s := bustest.Start(t), consoletest.New(time.Now(), "general")
	s.Incident()
	s.Publish(t, nats.Connect())
	from, live := "--from="+s.Record(t), "--nats-url="+nats.URL()
	taken := httptest.NewServer(nil)
	defer taken.Close()
	for name, row := range map[string]struct {
		args         []string
		shows, fails string
	}{
		"live":           {args: []string{live, "--stale-after=1h"}, shows: `"state":"live"`},
		"live at":        {args: []string{live, "--at=20"}, shows: `"sequence":20,`},
		"recording":      {args: []string{from}, shows: fmt.Sprintf(`"sequence":%d,`, len(s.Entries))},
		"recording at":   {args: []string{from, "--at=20"}, shows: `"sequence":20,`},
		"too early":      {args: []string{from, "--at=2001-01-01T00:00:00Z"}, fails: "does not reach back"},
		"port taken":     {args: []string{from, "--listen=" + taken.Listener.Addr().String()}, fails: "--listen"},
		"no history":     {args: []string{from, "--history=0"}, fails: "--history"},
		"no such source": {args: []string{from + ".missing"}, fails: "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			err := consoleShows(t, row.shows, row.args...)
			if (err != nil) != (row.fails != "") || err != nil && !strings.Contains(err.Error(), row.fails) {
				t.Errorf("got the error %v, want %q", err, row.fails)
			}
		})
	}
}
