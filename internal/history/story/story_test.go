package story_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"

	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const hostile = "\x1b[2J\nforged\u202e\u0085\xff"

const unknown = "an event that this release does not know"

// fill sets every string in a message, and gives each list one element.
func fill(m protoreflect.Message, text string) {
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case field.IsMap():
		case field.Kind() == protoreflect.StringKind && field.IsList():
			m.Mutable(field).List().Append(protoreflect.ValueOfString(text))
		case field.Kind() == protoreflect.StringKind:
			m.Set(field, protoreflect.ValueOfString(text))
		case field.Kind() == protoreflect.MessageKind && field.IsList():
			fill(m.Mutable(field).List().AppendMutable().Message(), text)
		case field.Kind() == protoreflect.MessageKind:
			fill(m.Mutable(field).Message(), text)
		}
	}
}

func TestEveryEventIsOneSafeLine(t *testing.T) {
	bodies := (&pb.Event{}).ProtoReflect().Descriptor().Oneofs().Get(0).Fields()
	for i := range bodies.Len() {
		event := &pb.Event{}
		body := event.ProtoReflect().Mutable(bodies.Get(i)).Message()
		bare := story.Describe(nil, event)
		fill(body, hostile)
		full := story.Describe(world.New(), event)
		if bare == unknown || full == unknown {
			t.Errorf("%s has no wording: add a case for it in describe.go", event.Type())
		}
		if bare == "" || full == "" || strings.Contains(full, "%!") || strings.ContainsFunc(full, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%s reads %q when empty, and %q when full", event.Type(), bare, full)
		}
	}
}

func TestLine(t *testing.T) {
	deleted := &pb.Event{Body: &pb.Event_NodeDeleted{NodeDeleted: &pb.Deletion{Name: "n1"}}}
	for want, entry := range map[string]pb.Entry{
		"":                    {Events: []*pb.Event{{Body: &pb.Event_HeartbeatSent{}}}},
		"node n1 was deleted": {Events: []*pb.Event{deleted}},
		"node n1 was deleted (and 2 more events like it)": {Events: []*pb.Event{deleted, deleted, deleted}},
		unknown:                             {Events: []*pb.Event{{}}},
		"this message could not be decoded": {Damaged: true},
	} {
		if got := story.Line(nil, entry); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStatus(t *testing.T) {
	w := replaytest.New(t).FallBack().World
	s := story.StatusOf(w, w.Time, story.DefaultStaleAfter)
	if len(s.Nodes) != 1 || len(s.Pools) != 1 || len(s.Pending) != 1 || len(s.Unavailable) != 1 || s.Stale != "" {
		t.Fatalf("got %+v", s)
	}
	node, pool := s.Nodes[0], s.Pools[0]
	if node.Name != replaytest.Node || node.State != story.NodeReady || node.Requested.CPUMilli != 3000 || node.PricePerHour != 0.192 {
		t.Errorf("the node is %+v", node)
	}
	if !pool.Ready || pool.Nodes != 1 || pool.Requested != node.Requested || pool.CostPerHour != 0.192 || s.CostPerHour != 0.192 {
		t.Errorf("the pool is %+v, of %v in all", pool, s.CostPerHour)
	}
	if pod := s.Pending[0]; pod.Name != replaytest.Huge || !pod.Refused {
		t.Errorf("the pending pod is %+v", pod)
	}
	later := story.StatusOf(w, w.Time.Add(time.Hour), story.DefaultStaleAfter)
	for i, service := range s.Services {
		if service.Health != story.Healthy || later.Services[i].Health != story.Silent {
			t.Errorf("the %s is %s, and an hour later %s", service.Name, service.Health, later.Services[i].Health)
		}
	}
	if later.Stale == "" || len(later.Unavailable) != 0 {
		t.Errorf("an hour later: %+v", later)
	}
}

func TestAnEmptyStatusHasNoNulls(t *testing.T) {
	data, err := json.Marshal(story.StatusOf(world.New(), time.Time{}, story.DefaultStaleAfter))
	if err != nil || strings.Contains(string(data), "null") {
		t.Errorf("got %s, %v", data, err)
	}
}
