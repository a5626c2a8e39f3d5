package model

import "time"

// Backoff returns the pause after a number of failures in a row: first after one,
// and twice as long after each further one, up to longest. It keeps no state, unlike
// Kubernetes' wait.Backoff, so a count of failures read from the log is enough to call it.
func Backoff(first, longest time.Duration, failures int) time.Duration {
	doublings := max(failures-1, 0)
	if first > longest>>doublings { // Shifting first instead could overflow.
		return longest
	}
	return first << doublings
}
