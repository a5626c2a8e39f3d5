package cloud

import (
	"strings"
	"time"
	"unicode"
)

// A bucket counts its tokens as the time needed to refill them, which keeps it in integers.
type bucket struct {
	burst    int
	interval time.Duration // between tokens
	fullAt   time.Time
}

func (b *bucket) take(now time.Time, n int) bool {
	debt := max(0, b.fullAt.Sub(now)) + time.Duration(n)*b.interval
	if debt > time.Duration(b.burst)*b.interval {
		return false
	}
	b.fullAt = now.Add(debt)
	return true
}

// Buckets that are not named after an action.
const (
	UnfilteredDescribeInstances = "unfiltered DescribeInstances"
	instancesLaunched           = "instances launched"
	instancesTerminated         = "instances terminated"
)

func bucketSize(name string) (burst int, perSecond int64) {
	switch {
	case name == instancesLaunched:
		return 1000, 2
	case name == instancesTerminated:
		return 1000, 20
	case name == UnfilteredDescribeInstances:
		return 50, 10
	case name == "TerminateInstances":
		return 100, 5
	case name == "CreateTags" || name == "DeleteTags":
		return 100, 10
	case strings.HasPrefix(name, "Describe"):
		return 100, 20
	}
	return 50, 5
}

// Throttle takes n tokens from the bucket of an EC2 action, or fails and takes none.
func (c *Cloud) Throttle(now time.Time, name string, n int) error {
	b := c.buckets[name]
	if b == nil {
		burst, perSecond := bucketSize(name)
		b = &bucket{burst: burst, interval: time.Second / time.Duration(perSecond)}
		c.buckets[name] = b
	}
	if !b.take(now, n) {
		return Errorf(Throttled, "Request limit exceeded: %s.", name)
	}
	return nil
}

// Idempotency identifies a request that may be repeated.
type Idempotency struct {
	Token  string
	Digest string // of every parameter, in order
}

const maxTokens = 5000

// tokens remembers the answers to the latest requests that had a token.
type tokens[T any] struct {
	answers map[string]answer[T]
	order   []string
}

type answer[T any] struct {
	digest string
	result T
}

func (t *tokens[T]) recall(id Idempotency) (result T, known bool, err error) {
	if len(id.Token) > 64 || strings.ContainsFunc(id.Token, func(r rune) bool { return r > unicode.MaxASCII }) {
		return result, false, Errorf(InvalidValue, "ClientToken must be at most 64 ASCII characters.")
	}
	earlier, known := t.answers[id.Token]
	if known && earlier.digest != id.Digest {
		return result, false, Errorf("IdempotentParameterMismatch", "ClientToken %s was used with other parameters.", id.Token)
	}
	return earlier.result, known, nil
}

func (t *tokens[T]) remember(id Idempotency, result T) {
	if id.Token == "" {
		return
	}
	if t.answers == nil {
		t.answers = map[string]answer[T]{}
	}
	if len(t.order) == maxTokens {
		delete(t.answers, t.order[0])
	}
	t.answers[id.Token] = answer[T]{id.Digest, result}
	t.order = appendLatest(t.order, id.Token, maxTokens)
}
