package metrics

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"joiner.sh/joiner/internal/model"
)

// series is one sample of a gauge. It shares its labels with its siblings, where
// prometheus.NewConstMetric would check, copy and sort them for each.
type series struct {
	family *prometheus.Desc
	labels []*dto.LabelPair // sorted by name
	value  float64
	gauge  dto.Gauge
}

func (s *series) Desc() *prometheus.Desc { return s.family }

func (s *series) Write(out *dto.Metric) error {
	out.Label, out.Gauge = s.labels, &s.gauge
	return nil
}

// newSeries takes labels that are sorted by name.
func newSeries(family *prometheus.Desc, value float64, labels ...*dto.LabelPair) *series {
	s := &series{family: family, labels: labels, value: value}
	s.gauge.Value = &s.value
	return s
}

func gauge(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, nil, nil) }

// label returns nil for an empty value, which to Prometheus is the same as no label.
func label(name, value string) *dto.LabelPair {
	if value == "" {
		return nil
	}
	l := &struct {
		pair        dto.LabelPair
		name, value string
	}{name: name, value: text(value)}
	l.pair.Name, l.pair.Value = &l.name, &l.value
	return &l.pair
}

// present removes the empty labels.
func present(labels ...*dto.LabelPair) []*dto.LabelPair {
	return slices.DeleteFunc(labels, func(l *dto.LabelPair) bool { return l == nil })
}

// text makes a label's value valid UTF-8, as one bad value would fail the whole scrape.
func text(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// amounts holds resources by the value of their resource_type label, with CPU in cores.
// Two names may come to one label, and are then added up.
type amounts map[string]float64

func (a amounts) add(resource string, amount int64) {
	value := float64(amount)
	if resource == model.CPU {
		value /= 1000
	}
	a[strings.ReplaceAll(strings.ToLower(text(resource)), "-", "_")] += value
}

const resourceType = "resource_type"

// each calls emit with one series per resource of a pool.
func (a amounts) each(family *prometheus.Desc, pool *dto.LabelPair, emit func(*series)) {
	for resource, value := range a {
		emit(newSeries(family, value, present(pool, label(resourceType, resource))...))
	}
}
