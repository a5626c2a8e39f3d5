package metrics

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
)

// Handler serves what a registry gathers, and then the series of each pod and node. It writes those
// as text itself, as a registry would first check, sort and hold them all, at several times the cost.
func (s *Store) Handler(registry prometheus.Gatherer) http.Handler {
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		families, err := registry.Gather()
		if err != nil {
			http.Error(response, err.Error(), http.StatusInternalServerError)
			return
		}
		response.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		var out io.Writer = response
		if acceptsGzip(request) {
			response.Header().Set("Content-Encoding", "gzip")
			zipped, _ := gzip.NewWriterLevel(response, gzip.BestSpeed) // Only a wrong level fails.
			defer zipped.Close()
			out = zipped
		}
		// Its first error sticks, and can only mean that the scraper has gone.
		p := page{bufio.NewWriterSize(out, 64<<10)}
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(p.out, family)
		}
		if s.options.PerObject && s.summarized() {
			s.writeObjects(p)
		}
		_ = p.out.Flush()
	})
}

func acceptsGzip(request *http.Request) bool {
	for encoding := range strings.SplitSeq(request.Header.Get("Accept-Encoding"), ",") {
		if strings.TrimSpace(encoding) == "gzip" {
			return true
		}
	}
	return false
}

// An objectFamily is a gauge with series for each pod or each node.
type objectFamily struct{ name, help string }

func objectGauge(name, help string) objectFamily { return objectFamily{name, help} }

// page writes Prometheus' text format.
type page struct{ out *bufio.Writer }

func (p page) begin(family objectFamily) {
	_, _ = p.out.WriteString("# HELP " + family.name + " " + family.help + "\n# TYPE " + family.name + " gauge\n")
}

// sample takes labels that are not empty.
func (p page) sample(family objectFamily, labels labelText, value float64) {
	line := append(append(p.out.AvailableBuffer(), family.name...), '{')
	line = append(append(line, labels[1:]...), "} "...)
	_, _ = p.out.Write(append(strconv.AppendFloat(line, value, 'g', -1, 64), '\n'))
}

// labelText is labels as the page has them, each after a comma.
type labelText []byte

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// with leaves out an empty value, which to Prometheus is the same as no label.
func (l labelText) with(name, value string) labelText {
	if value == "" {
		return l
	}
	l = append(append(append(l, ','), name...), `="`...)
	return append(append(l, escaper.Replace(text(value))...), '"')
}
