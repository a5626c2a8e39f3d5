package main

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/e2e/stack"
)

// recorded returns a run in which only one quantity of the steward's moves.
func recorded(cycles int, q quantity, value func(cycle float64) float64) *record {
	r := &record{}
	for i := range 2 * cycles {
		s := sample{at: time.Duration(i+1) * 10 * time.Second, idle: i%2 == 1, readings: map[stack.Part]reading{}}
		var steward reading
		if steward[q] = value(float64(i / 2)); !s.idle {
			steward[q] += float64(i) // What a full cluster takes is not judged.
		}
		s.readings[stack.Steward] = steward
		r.samples = append(r.samples, s)
	}
	return r
}

func TestJudge(t *testing.T) {
	for name, test := range map[string]struct {
		record *record
		want   string
	}{
		"flat":             {recorded(90, heap, func(float64) float64 { return 5 }), "<nil>"},
		"a warm-up":        {recorded(90, heap, func(c float64) float64 { return min(c, 20) }), "<nil>"},
		"a sawtooth":       {recorded(90, heap, func(c float64) float64 { return float64(int(c) % 7) }), "<nil>"},
		"300 bytes a pod":  {recorded(90, heap, func(c float64) float64 { return c * 100 * 300 / mib }), "steward keeps growing (live heap"},
		"a goroutine each": {recorded(90, goroutines, func(c float64) float64 { return c }), "steward keeps growing (goroutines"},
		"a series each":    {recorded(90, series, func(c float64) float64 { return c }), "steward keeps growing (series"},
		"too short":        {recorded(3, heap, func(float64) float64 { return 5 }), "run it for longer"},
	} {
		if got := fmt.Sprint(test.record.judge(io.Discard)); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestThePlotHasEveryChart(t *testing.T) {
	var svg struct {
		Charts []struct {
			Lines []struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal(recorded(5, heap, func(c float64) float64 { return c }).plot(), &svg); err != nil {
		t.Fatal(err)
	}
	if len(svg.Charts) != len(watched())*len(quantities) {
		t.Errorf("there are %d charts", len(svg.Charts))
	}
	for _, chart := range svg.Charts {
		for _, line := range chart.Lines {
			if len(strings.Fields(line.Points)) != 5 || strings.ContainsAny(line.Points, "NI-") {
				t.Errorf("a line is %q, want five points inside its chart", line.Points)
			}
		}
	}
}
