package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"joiner.sh/joiner/e2e/stack"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// message has an ID, without which readers would not even try to decode it.
func message(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{jetstream.MsgIDHeader: {rand.Text()}}}
}

// padding is a sound message that changes nothing.
func padding(epoch string) ([]byte, error) {
	beat := &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{Build: strings.Repeat("x", paddingBytes)}}}
	return proto.Marshal(&pb.Batch{Epoch: epoch, Events: []*pb.Event{beat}})
}

func noise(size int64) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// subjects returns all that Joiner publishes to, in groups that have the same reader.
func subjects() [][]string {
	groups := [][]string{{"$O." + checkpointBucket + ".C.garbage"}, {"$O." + checkpointBucket + ".M.garbage"}}
	bodies := (&pb.Event{}).ProtoReflect().Descriptor().Oneofs().Get(0).Fields()
	for _, publisher := range publishers {
		var log []string
		for i := range bodies.Len() {
			if event := emptyEvent(bodies.Get(i)); pb.Publisher(publisher).Allows(event) {
				log = append(log, logPrefix+string(publisher)+"."+event.Type())
			}
		}
		groups = append(groups, log,
			[]string{"joiner-sync." + stack.Cluster + "." + string(publisher)}, []string{"$KV." + leaseBucket + "." + string(publisher)})
	}
	return groups
}

func emptyEvent(body protoreflect.FieldDescriptor) *pb.Event {
	event := &pb.Event{}
	event.ProtoReflect().Mutable(body)
	return event
}

// litter sends each subject an empty message, noise, and a message over NATS' limit. Each group gets the largest that NATS takes.
func (o *operator) litter(ctx context.Context) error {
	const headerRoom = 128
	for _, group := range subjects() {
		messages := []*nats.Msg{message(group[0], noise(o.conn.MaxPayload()-headerRoom))}
		for _, subject := range group {
			messages = append(messages, &nats.Msg{Subject: subject}, message(subject, noise(200)))
			if err := o.oversize(ctx, subject); err != nil {
				return err
			}
		}
		for _, m := range messages {
			if err := o.conn.PublishMsg(m); err != nil {
				return fmt.Errorf("publishing to %s: %w", m.Subject, err)
			}
		}
	}
	return o.conn.Flush()
}

// oversize speaks the protocol itself, as the client library would refuse to send this.
func (o *operator) oversize(ctx context.Context, subject string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", o.address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(conn, "CONNECT {\"user\":%q,\"pass\":%q}\r\nPUB %s %d\r\n", operatorUser, o.password, subject, o.conn.MaxPayload()+1)
	if err != nil {
		return err
	}
	if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), "Maximum Payload Violation") {
		return fmt.Errorf("NATS did not refuse an oversized message to %s: it said %q", subject, answer)
	}
	return nil
}
