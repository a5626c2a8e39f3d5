package console

import (
	"cmp"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/history/replay"
)

func TestGuard(t *testing.T) {
	c := open(t, incident(), replay.Point{})
	c.options.AllowedHosts = []string{"Joiner.example:443"}
	for _, row := range []struct {
		method, host, path, site string
		want                     int
	}{
		{host: "127.0.0.1:8080", want: http.StatusOK},
		{host: "[::1]:8080", want: http.StatusOK},
		{host: "LOCALHOST.:1", want: http.StatusOK},
		{host: "joiner.example", want: http.StatusOK},
		{host: "other.example", want: http.StatusForbidden},
		{host: "other.example", path: "/", want: http.StatusForbidden},
		{host: "127.0.0.1.other.example", want: http.StatusForbidden},
		{host: "localhost.other.example", want: http.StatusForbidden},
		{host: "a.joiner.example", want: http.StatusForbidden},
		{host: "", want: http.StatusForbidden},
		{host: "localhost", method: http.MethodHead, want: http.StatusOK},
		{host: "localhost", method: http.MethodPost, want: http.StatusMethodNotAllowed},
		{host: "localhost", method: http.MethodOptions, want: http.StatusMethodNotAllowed},
		{host: "localhost", site: "same-origin", want: http.StatusOK},
		{host: "localhost", site: "cross-site", want: http.StatusForbidden},
		{host: "localhost", site: "cross-site", path: "/", want: http.StatusOK}, // a shared link
	} {
		r := httptest.NewRequestWithContext(t.Context(), cmp.Or(row.method, http.MethodGet), cmp.Or(row.path, "/api/overview"), nil)
		r.Host = row.host
		r.Header.Set("Sec-Fetch-Site", row.site)
		response := httptest.NewRecorder()
		c.Handler().ServeHTTP(response, r)
		if response.Code != row.want || !strings.HasPrefix(response.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%+v: got %d with %v", row, response.Code, response.Header())
		}
	}
}

func TestPageNamesNoOtherServerAndWritesNoMarkup(t *testing.T) {
	c := open(t, incident(), replay.Point{})
	files, err := fs.ReadDir(page, "page")
	if err != nil || len(files) == 0 {
		t.Fatalf("%d files: %v", len(files), err)
	}
	forbidden := regexp.MustCompile(`https?://|(inner|outer|insertAdjacent)HTML|\beval\(`)
	for _, file := range files {
		response := request(t, c, "/"+file.Name())
		if response.Code != http.StatusOK || response.Header().Get("Content-Type") == "" {
			t.Errorf("%s: %d with %v", file.Name(), response.Code, response.Header())
		}
		if found := forbidden.FindString(strings.ReplaceAll(response.Body.String(), "http://www.w3.org/2000/svg", "")); found != "" {
			t.Errorf("%s holds %q", file.Name(), found)
		}
	}
}
