package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"joiner.sh/joiner/e2e/stack"
)

// A quantity is something that a part holds.
type quantity int

const (
	heap quantity = iota // live, in MiB
	goroutines
	series // for NATS, its subjects and subscriptions
)

var quantities = []quantity{heap, goroutines, series}

func (q quantity) String() string { return [...]string{"live heap, MiB", "goroutines", "series"}[q] }

type reading [series + 1]float64

const mib = 1 << 20

func watched() []stack.Part { return append(stack.Services(), stack.NATS) }

func read(ctx context.Context, local *stack.Stack) (map[stack.Part]reading, error) {
	readings := map[stack.Part]reading{}
	for _, part := range watched() {
		var err error
		if part == stack.NATS {
			readings[part], err = readNATS(ctx, local.NATSMonitor())
		} else {
			readings[part], err = readService(ctx, local.Addresses.Services[part])
		}
		if err != nil {
			return nil, fmt.Errorf("measuring %s: %w", part, err)
		}
	}
	return readings, nil
}

func readService(ctx context.Context, url string) (r reading, err error) {
	// Each request collects garbage, and it takes two to empty a sync.Pool. Then only what is live counts.
	if _, err := stack.Get(ctx, url+"/debug/pprof/heap?gc=1"); err != nil {
		return r, err
	}
	profile, err := stack.Get(ctx, url+"/debug/pprof/heap?gc=1&debug=1")
	if err != nil {
		return r, err
	}
	bytes, err := numberAfter(profile, "\n# HeapAlloc = ")
	if err != nil {
		return r, err
	}
	r[heap] = bytes / mib
	page, err := stack.Get(ctx, url+"/metrics")
	if err != nil {
		return r, err
	}
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, "#") {
			r[series]++
		}
	}
	r[goroutines], err = numberAfter(page, "\ngo_goroutines ")
	return r, err
}

func numberAfter(page, prefix string) (float64, error) {
	_, rest, found := strings.Cut(page, prefix)
	if !found {
		return 0, fmt.Errorf("the page has no %q", prefix)
	}
	number, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseFloat(number, 64)
}

func readNATS(ctx context.Context, url string) (r reading, err error) {
	// Each of the three pages fills in its own fields.
	var facts struct {
		Memstats      struct{ NextGC float64 }
		Subscriptions float64
		Accounts      []struct {
			Streams []struct {
				State struct {
					Subjects float64 `json:"num_subjects"`
				}
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	for _, path := range []string{"/debug/vars", "/varz", "/jsz?streams=true"} {
		page, err := stack.Get(ctx, url+path)
		if err != nil {
			return r, err
		}
		if err := json.Unmarshal([]byte(page), &facts); err != nil {
			return r, fmt.Errorf("%s: %w", path, err)
		}
	}
	// NATS cannot be asked to collect garbage. Go sets its next goal at about twice the live heap.
	r[heap], r[series] = facts.Memstats.NextGC/2/mib, facts.Subscriptions
	for _, account := range facts.Accounts {
		for _, stream := range account.Streams {
			r[series] += stream.State.Subjects
		}
	}
	if r[heap] == 0 || r[series] == facts.Subscriptions {
		return r, errors.New("its monitoring pages show no heap, or no subjects")
	}
	stacks, err := stack.Get(ctx, url+"/stacksz")
	r[goroutines] = float64(strings.Count("\n"+stacks, "\ngoroutine "))
	return r, err
}
