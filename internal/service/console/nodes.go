package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.sh/joiner/internal/history/story"
)

const maxNodesPerPage = 500

func share(requested, allocatable int64) float64 {
	if allocatable <= 0 {
		return 0
	}
	return float64(requested) / float64(allocatable)
}

func cpuShare(n *story.Node) float64 { return share(n.Requested.CPUMilli, n.Allocatable.CPUMilli) }

func memoryShare(n *story.Node) float64 {
	return share(n.Requested.MemoryBytes, n.Allocatable.MemoryBytes)
}

var nodeOrders = map[string]func(a, b *story.Node) int{
	"name":   func(a, b *story.Node) int { return cmp.Compare(a.Name, b.Name) },
	"type":   func(a, b *story.Node) int { return cmp.Compare(a.InstanceType, b.InstanceType) },
	"cpu":    func(a, b *story.Node) int { return cmp.Compare(cpuShare(a), cpuShare(b)) },
	"memory": func(a, b *story.Node) int { return cmp.Compare(memoryShare(a), memoryShare(b)) },
	"pods":   func(a, b *story.Node) int { return cmp.Compare(a.Requested.Pods, b.Requested.Pods) },
	"price":  func(a, b *story.Node) int { return cmp.Compare(a.PricePerHour, b.PricePerHour) },
	"age":    func(a, b *story.Node) int { return b.LaunchedAt.Compare(a.LaunchedAt) },
}

type nodeQuery struct {
	words         []string
	order         func(a, b *story.Node) int
	descending    bool
	offset, limit int
}

func parseNodeQuery(values url.Values) (nodeQuery, error) {
	by := cmp.Or(values.Get("sort"), "age")
	q := nodeQuery{
		words: strings.Fields(strings.ToLower(values.Get("filter"))),
		order: nodeOrders[by], descending: values.Get("descending") == "true",
	}
	if q.order == nil {
		return q, fmt.Errorf("sort is %q, and must be one of %s", by, strings.Join(slices.Sorted(maps.Keys(nodeOrders)), ", "))
	}
	var err error
	if q.offset, err = strconv.Atoi(cmp.Or(values.Get("offset"), "0")); err != nil || q.offset < 0 {
		return q, fmt.Errorf("offset is %q, and must be a whole number", values.Get("offset"))
	}
	if q.limit, err = strconv.Atoi(cmp.Or(values.Get("limit"), "25")); err != nil || q.limit < 1 || q.limit > maxNodesPerPage {
		return q, fmt.Errorf("limit is %q, and must be from 1 to %d", values.Get("limit"), maxNodesPerPage)
	}
	return q, nil
}

type nodePage struct {
	Now     time.Time     `json:"now"`
	Total   int           `json:"total"`
	Matched int           `json:"matched"`
	Offset  int           `json:"offset"`
	Nodes   []*story.Node `json:"nodes"`
}

func (q nodeQuery) page(rows []story.Node, now time.Time) nodePage {
	matched := make([]*story.Node, 0, len(rows))
	for i := range rows {
		if q.matches(&rows[i]) {
			matched = append(matched, &rows[i])
		}
	}
	slices.SortFunc(matched, func(a, b *story.Node) int {
		if q.descending {
			a, b = b, a
		}
		if order := q.order(a, b); order != 0 {
			return order
		}
		return cmp.Compare(a.Name, b.Name)
	})
	offset := q.offset
	if offset >= len(matched) { // The cluster has shrunk under the reader.
		offset = max(len(matched)-1, 0) / q.limit * q.limit
	}
	return nodePage{now, len(rows), len(matched), offset, matched[offset:min(offset+q.limit, len(matched))]}
}

func (q nodeQuery) matches(row *story.Node) bool {
	fields := []string{row.Name, row.InstanceID, string(row.State), row.Pool, row.InstanceType, row.Zone, row.CapacityType, row.StayRule, row.Move}
	for _, word := range q.words {
		if !slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), word) }) {
			return false
		}
	}
	return true
}
