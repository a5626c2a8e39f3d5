package main

import (
	"io"
	"testing"
)

func TestAMissFails(t *testing.T) {
	for name, c := range map[string]struct {
		small, large float64
		linear, miss bool
	}{
		"within":            {small: 4, large: 50, linear: true},
		"over the target":   {small: 10, large: 51, miss: true},
		"over at a tenth":   {small: 51, large: 10, miss: true},
		"too steep":         {small: 1, large: 16, linear: true, miss: true},
		"steep but no cost": {small: 1, large: 16},
	} {
		err := report(io.Discard, largest, []figure{{value: c.small}}, []figure{{name: name, value: c.large, most: 50, linear: c.linear}})
		if (err != nil) != c.miss {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}
