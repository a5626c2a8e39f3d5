package joinerv1

import "time"

// Entry is a message as it was read from the log.
type Entry struct {
	Epoch     string
	Sequence  uint64
	Time      time.Time // when NATS stored it: the world's only clock
	Publisher Publisher
	Events    []*Event
	// Damaged says that the message could not be decoded, so what its publisher said is lost.
	Damaged bool
}
