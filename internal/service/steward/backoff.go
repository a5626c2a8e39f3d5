package steward

import (
	"time"

	"joiner.sh/joiner/internal/model"
)

// sharedBackoff paces a queue whose writes back off together.
type sharedBackoff struct {
	failures int
	next     time.Time
}

// fail counts the writes that fail within one pause as one failure.
func (b *sharedBackoff) fail(s *Settings, now time.Time) {
	if !now.Before(b.next) {
		b.failures++
		b.next = now.Add(s.backoff(b.failures))
	}
}

// backoff returns the pause after a number of failures in a row.
func (s *Settings) backoff(failures int) time.Duration {
	return model.Backoff(s.BackoffMin, s.BackoffMax, failures)
}
