package model

import (
	"maps"
	"slices"
	"strings"
)

// EncodeDigests returns the value of AnnotationDigests.
func EncodeDigests(digests map[string]string) string {
	pairs := make([]string, 0, len(digests))
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		pairs = append(pairs, name+"="+digests[name])
	}
	return strings.Join(pairs, ",")
}

// DecodeDigests reads AnnotationDigests. It skips what is not a pair, so that damage drifts no node.
func DecodeDigests(text string) map[string]string {
	if text == "" {
		return nil
	}
	digests := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if name, digest, _ := strings.Cut(strings.TrimSpace(pair), "="); name != "" && digest != "" {
			digests[name] = digest
		}
	}
	return digests
}
