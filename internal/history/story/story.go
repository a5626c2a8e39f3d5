package story

import (
	"fmt"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Story is what happened to a pod, a node or a workload, and why.
type Story struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// ID is a pod's UID or a node's instance ID. It is empty for a workload.
	ID string `json:"id"`
	// Summary says how it stands at the end, and for a pending pod what it waits for.
	Summary string  `json:"summary"`
	Deleted bool    `json:"deleted"`
	Steps   []Event `json:"steps"`
	// Choice is absent if the log holds no launch for it.
	Choice *Choice `json:"choice,omitempty"`
	// Evictions counts a workload's evicted pods by the reason that their nodes went.
	Evictions []Evictions `json:"evictions,omitempty"`
	// Notes say what the story leaves out.
	Notes []string `json:"notes,omitempty"`
}

// Teller gathers one subject's story from a scan of the log, in bounded memory.
type Teller struct {
	subject Subject
	plot
	// inherited says that the subject existed before the scan began.
	inherited bool
	gone      time.Time

	round    *pb.Round // the latest
	relaxed  []relaxation
	purchase *Purchase
	// launchID and plannedID are what it waits for, or came from.
	launchID, plannedID string
	instanceID          string

	pod  *pb.Pod
	node *pb.Node
	// phase is its latest state in words, so that only changes are told.
	phase string
	empty bool
	// part is its part in the latest move that concerned it.
	part part
}

// NewTeller starts the story of a subject that has been found, at the world that the scan starts from.
func NewTeller(subject Subject, w *world.World) *Teller {
	t := &Teller{subject: subject}
	if subject.Kind == KindPod {
		t.beginPod(w)
	} else {
		t.beginNode(w)
	}
	return t
}

// Observe takes a message that the world has just folded.
func (t *Teller) Observe(w *world.World, entry pb.Entry) {
	for _, event := range entry.Events {
		if !entry.Publisher.Allows(event) {
			continue
		}
		switch round := event.GetRoundDecided(); {
		case round != nil:
			t.round, t.relaxed = round, nil
		case event.GetMoveEnded() != nil:
			t.moveEnded(entry, event)
		case t.subject.Kind == KindPod:
			t.podEvent(w, entry, event)
		default:
			t.nodeEvent(w, entry, event)
		}
	}
	if t.subject.Kind == KindPod {
		t.podState(w, entry)
	} else {
		t.nodeState(w, entry)
	}
	t.moveLapsed(w, entry)
}

// Purchase returns the latest launch made for the subject, or nil.
func (t *Teller) Purchase() *Purchase { return t.purchase }

// Story returns what has been gathered, up to the world at which the scan ended.
func (t *Teller) Story(w *world.World, now time.Time, staleAfter time.Duration) *Story {
	s := &Story{
		Kind: t.subject.Kind, Name: t.subject.known, ID: t.subject.ID, Deleted: !t.gone.IsZero(),
		Steps: append([]Event{}, t.steps...), Notes: t.notes(),
	}
	if t.subject.Kind == KindPod {
		s.Summary = model.Printable(t.podSummary(w, now, staleAfter) + t.podMove(w))
	} else {
		s.Summary = model.Printable(t.nodeSummary(w, now))
	}
	return s
}

func (t *Teller) tell(w *world.World, entry pb.Entry, event *pb.Event) {
	t.retell(entry, event, names{w, t.subject.ID}.describe(event))
}

func (t *Teller) notes() []string {
	var notes []string
	if t.inherited {
		notes = append(notes, "The story began before the first event that was read.")
	}
	notes = append(notes, t.omissions()...)
	if t.subject.Namesakes > 0 {
		notes = append(notes, fmt.Sprintf("The name was borne before by %s. Ask by UID or instance ID for those.",
			model.Count(t.subject.Namesakes, "other "+string(t.subject.Kind))))
	}
	return notes
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
