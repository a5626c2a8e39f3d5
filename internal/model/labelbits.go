package model

import "hash/maphash"

// LabelBits is a Bloom filter of a pod's labels. It lets a search for one label pass over most pods unread.
// It differs from process to process, so it must never decide an answer or be stored.
type LabelBits uint64

var labelSeed = maphash.MakeSeed()

// BitsOfLabel returns the three bits, or fewer, that every pod with a label has set.
func BitsOfLabel(key, value string) LabelBits {
	hash := maphash.Comparable(labelSeed, [2]string{key, value})
	return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

// BitsOfLabels returns the filter of some labels.
func BitsOfLabels(labels map[string]string) (bits LabelBits) {
	for key, value := range labels {
		bits |= BitsOfLabel(key, value)
	}
	return bits
}
