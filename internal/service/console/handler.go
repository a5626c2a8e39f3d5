package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/story"
)

//go:embed page
var page embed.FS

// Handler serves the page, and under /api/ what the page asks for. That is no public interface.
// It answers only with types of its own, of story and of bill, so no field of an event, such as user data, can slip out.
func (c *Console) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") })
	mux.HandleFunc("GET /{file}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
	mux.HandleFunc("GET /api/overview", func(w http.ResponseWriter, r *http.Request) { answer(w, c.look(r.Context()).overview) })
	mux.HandleFunc("GET /api/nodes", c.serveNodes)
	mux.HandleFunc("GET /api/timeline", c.serveTimeline)
	mux.HandleFunc("GET /api/story", c.serveStory)
	mux.HandleFunc("GET /api/names", func(w http.ResponseWriter, r *http.Request) {
		answer(w, c.suggest(strings.ToLower(r.URL.Query().Get("containing"))))
	})
	return guard(c.options.AllowedHosts, mux)
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	_, _ = w.Write(content) // It fails only when the reader has gone.
}

func answer[T any](w http.ResponseWriter, value T) {
	content, err := json.Marshal(value)
	if err != nil {
		http.Error(w, fmt.Sprintf("The log holds something that cannot be shown: %v.", err), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(content) // It fails only when the reader has gone.
}

func (c *Console) serveNodes(w http.ResponseWriter, r *http.Request) {
	query, err := parseNodeQuery(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	g := c.look(r.Context())
	answer(w, query.page(g.nodes, g.overview.Time))
}

func (c *Console) serveTimeline(w http.ResponseWriter, r *http.Request) {
	var rows []timelineRow
	c.withPast(func(p *past) {
		if r.URL.Query().Get("details") == "true" {
			rows = p.details.newestFirst()
		} else {
			rows = p.decisions.newestFirst()
		}
	})
	answer(w, rows)
}

func (c *Console) serveStory(w http.ResponseWriter, r *http.Request) {
	about := subject{story.Kind(r.URL.Query().Get("kind")), r.URL.Query().Get("name")}
	if about.Kind != story.KindPod && about.Kind != story.KindNode && !about.Kind.IsWorkload() || about.Name == "" {
		http.Error(w, "a story needs a kind (pod, node, deployment or statefulset) and a name", http.StatusBadRequest)
		return
	}
	told, err := c.tell(r.Context(), about)
	switch {
	case err == nil:
		answer(w, told)
	case errors.Is(err, replay.ErrNotFound):
		http.Error(w, fmt.Sprintf("%v. Name a pod or a workload as NAMESPACE/NAME, and a node by its name or instance ID", err), http.StatusNotFound)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, fmt.Sprintf("the log was not read within %s: try joiner why, or raise --story-timeout", c.options.StoryTimeout),
			http.StatusGatewayTimeout)
	default:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}
