// Package seeded runs property tests with rapid, on the same cases every time. Only tests import it.
//
// Check runs a property, and Chance and Below help to write its generator. Rapid's own flags try other cases:
//
//	go test ./internal/world -rapid.seed 7 -rapid.checks 10000
package seeded

import (
	"flag"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// given is the flags of the command line, noted before Check sets any.
var given = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { names[f.Name] = true })
	return names
})

// Check tests a property on a number of cases, and shrinks the first that fails.
// Rapid takes its settings only from flags, so the test must not be parallel.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(cases), "rapid.nofailfile": "true"} {
		if given()[name] {
			continue
		}
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

var coin = rapid.Bool()

// Chance is true with a probability, and shrinks to false. Comparing one of rapid's numbers
// with the probability would not do, as rapid favours small numbers.
func Chance(t *rapid.T, probability float64) bool {
	// Each toss halves an interval, until it lies on one side of the probability.
	for probability > 0 && probability < 1 {
		probability *= 2
		if !coin.Draw(t, "coin") {
			probability--
		}
	}
	return probability >= 1
}

// Below returns a number from 0 to n-1, each as likely as the others, and shrinks to 0.
func Below[N int | int32 | int64](t *rapid.T, n N) N {
	var least N
	for n > 1 {
		lower := n / 2
		if Chance(t, float64(n-lower)/float64(n)) {
			least, n = least+lower, n-lower
		} else {
			n = lower
		}
	}
	return least
}
