package bus

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// envelopeBytes is room for a message's headers and its epoch.
	envelopeBytes = 4 << 10
	// pullBytes bounds the memory that a slow reader buffers. No message may be larger, or it could never be read.
	pullBytes = 16 << 20
)

// CheckEvent returns why an event cannot be stored within a limit, or nil.
func CheckEvent(event *pb.Event, limit int) error {
	data, err := proto.Marshal(event)
	if err == nil && len(data) > limit {
		return fmt.Errorf("it comes to %d KiB, and the limit is %d KiB", len(data)>>10, limit>>10)
	}
	return err // text that is not UTF-8
}

// MaxEventBytes is the size of the largest event that it can publish. It follows NATS' max_payload.
func (w *Writer) MaxEventBytes() int { return w.maxBytes }

func (b *Bus) maxEventBytes() int { return int(min(b.conn.MaxPayload(), pullBytes)) - envelopeBytes }
