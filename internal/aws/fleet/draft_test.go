package fleet

import (
	"slices"
	"strings"
	"testing"
)

func TestTokensFitAndDiffer(t *testing.T) {
	long := strings.Repeat("é", 80)
	tokens := []string{token("one", long), token("two", long), token("one", long+"x")}
	for i, got := range tokens {
		if !validToken.MatchString(got) || slices.Contains(tokens[:i], got) {
			t.Errorf("got %q", tokens)
		}
	}
}
