package service

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// proseFields are the fields of events that only people read, so that cutting one changes no decision.
var proseFields = []protoreflect.Name{"message", "reason", "detail", "rule"}

const proseRunes = 500

// sizeGuard is the last defence against an event that NATS cannot take. Each service bounds its own
// events. One that slipped through would end the term, and the next term would make it again.
type sizeGuard struct {
	log     *slog.Logger
	count   prometheus.Counter
	logging map[string]*rate.Sometimes // by outcome
}

const (
	shortened = "shortened an event that NATS cannot take"
	dropped   = "dropped an event that NATS cannot take"
)

func (e *Env) newSizeGuard() *sizeGuard {
	g := &sizeGuard{log: e.Log, logging: map[string]*rate.Sometimes{shortened: {Interval: time.Minute}, dropped: {Interval: time.Minute}}}
	g.count = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "joiner_events_oversize_total", Help: "Events that were shortened or dropped because NATS could not take them.",
		ConstLabels: e.labels(nil),
	})
	e.Registry.MustRegister(g.count)
	return g
}

// fit returns the events that can be published, with their prose cut short if that is enough.
func (g *sizeGuard) fit(events []*pb.Event, limit int) []*pb.Event {
	kept := make([]*pb.Event, 0, len(events))
	var brokenMoves []string
	for _, event := range events {
		cause := bus.CheckEvent(event, limit)
		if cause == nil {
			kept = append(kept, event)
			continue
		}
		outcome, short := dropped, proto.CloneOf(event)
		if cutProse(short.ProtoReflect()); bus.CheckEvent(short, limit) == nil {
			outcome, kept = shortened, append(kept, short)
		} else if id := moveOf(event); id != "" {
			brokenMoves = append(brokenMoves, id)
		}
		g.count.Inc()
		g.logging[outcome].Do(func() { g.log.Error(outcome, "event", event.Type(), "reason", cause) })
	}
	// A move and the launches of its replacements are of use only together.
	return slices.DeleteFunc(kept, func(event *pb.Event) bool { return slices.Contains(brokenMoves, moveOf(event)) })
}

func moveOf(event *pb.Event) string {
	if move := event.GetMovePlanned(); move != nil {
		return move.GetId()
	}
	return event.GetLaunchRequested().GetMoveId()
}

func cutProse(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap():
		case field.IsList():
			for i := 0; field.Message() != nil && i < value.List().Len(); i++ {
				cutProse(value.List().Get(i).Message())
			}
		case field.Message() != nil:
			cutProse(value.Message())
		case field.Kind() == protoreflect.StringKind && slices.Contains(proseFields, field.Name()):
			text := fmt.Sprintf("%.*s", proseRunes, strings.ToValidUTF8(value.String(), "\uFFFD"))
			message.Set(field, protoreflect.ValueOfString(text))
		}
		return true
	})
}
