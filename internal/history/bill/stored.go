package bill

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Version is the newest format of a stored hour that this release reads, and the one that it writes.
const Version = 1

// A stored hour must fit one message of NATS, and 13 months of them a small store. So only its dearest
// lines name a workload. The rest are summed by namespace and label, and past a second bound by pool alone.
const (
	maxWorkloadLines  = 1000
	maxNamespaceLines = 1000
	// maxWorkloadBytes is room for a kind and Kubernetes' longest name. The API server does not bound an owner's name.
	maxWorkloadBytes = 320
	// maxStoredBytes stops a small gzipped message from expanding until memory runs out.
	maxStoredBytes = 16 << 20
)

// ErrNewer means that a later release stored an hour.
var ErrNewer = errors.New("use a newer release")

type stored struct {
	Version int `json:"version"`
	Period
}

// Encode returns the stored form of a period: gzipped JSON, with a bounded number of lines and the same total.
func Encode(period Period) ([]byte, error) {
	named, rest := dearest(period.Lines, maxWorkloadLines, func(a *Account) {
		a.Workload = a.Workload[:min(len(a.Workload), maxWorkloadBytes)]
	})
	byNamespace, rest := dearest(rest, maxNamespaceLines, func(a *Account) { a.Workload = NameOther })
	byPool, _ := dearest(rest, len(rest), func(a *Account) { a.Namespace, a.Label = NameOther, NameOther })
	period.Lines = slices.Concat(named, byNamespace, byPool)
	slices.SortFunc(period.Lines, func(a, b Line) int { return a.compare(b.Account) }) // It compresses better.

	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zip).Encode(stored{Version, period}), zip.Close())
	return packed.Bytes(), err
}

// dearest merges the lines whose accounts blur makes equal, and returns the n dearest and the rest. Idle room is never blurred.
func dearest(lines []Line, n int, blur func(*Account)) (kept, rest []Line) {
	merged := map[Account]int64{}
	for _, line := range lines {
		if line.Part != Idle {
			blur(&line.Account)
		}
		merged[line.Account] += line.Micros
	}
	for account, micros := range merged {
		kept = append(kept, Line{account, micros})
	}
	slices.SortFunc(kept, func(a, b Line) int { return cmp.Or(cmp.Compare(b.Micros, a.Micros), a.compare(b.Account)) })
	n = min(n, len(kept))
	return kept[:n], kept[n:]
}

// Decode is the inverse of Encode.
func Decode(data []byte) (Period, error) {
	unzip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return Period{}, err
	}
	text, err := io.ReadAll(io.LimitReader(unzip, maxStoredBytes))
	if err != nil {
		return Period{}, err
	}
	// A later version may give a field another type. Unmarshal then still fills in the others.
	var hour stored
	err = json.Unmarshal(text, &hour)
	switch {
	case hour.Version > Version:
		return Period{}, fmt.Errorf("it has format version %d, and this release reads up to %d: %w", hour.Version, Version, ErrNewer)
	case err != nil:
		return Period{}, err
	case hour.Version < 1 || !hour.Until.After(hour.Since):
		return Period{}, errors.New("it has no version, or covers no time")
	}
	return hour.Period, nil
}
