package bus

import (
	"fmt"

	"github.com/nats-io/nats.go"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A request for a sync is outside the log: it is no fact about the cluster,
// and readers that may not write to the log need to make it.
func (b *Bus) syncSubject(source pb.Publisher) string {
	return "joiner-sync." + b.config.Cluster + "." + string(source)
}

// RequestSync asks a source for a fresh sync. It may be lost, so ask until one comes.
func (b *Bus) RequestSync(source pb.Publisher) error {
	if err := b.conn.Publish(b.syncSubject(source), nil); err != nil {
		return fmt.Errorf("ask the %s for a sync: %w", source, err)
	}
	return nil
}

// OnSyncRequest calls requested for each request to a source, until stop is called.
func (b *Bus) OnSyncRequest(source pb.Publisher, requested func()) (stop func(), err error) {
	sub, err := b.conn.Subscribe(b.syncSubject(source), func(*nats.Msg) { requested() })
	if err != nil {
		return nil, fmt.Errorf("listen for sync requests: %w", err)
	}
	return func() { _ = sub.Unsubscribe() }, nil
}
