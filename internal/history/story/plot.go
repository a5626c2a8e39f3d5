package story

import (
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A long story keeps its start and its end.
const (
	firstSteps = 40
	lastSteps  = 160
)

// plot holds a story's steps, in bounded memory.
type plot struct {
	steps   []Event
	omitted int
}

// retell adds an event to the story, with a text from the subject's point of view.
func (p *plot) retell(entry pb.Entry, event *pb.Event, text string) {
	step := Word(nil, entry, event)
	step.Text = model.Printable(text)
	p.add(step)
}

// infer adds a change that has no event of its own, such as the deletion of an object that a sync left out.
func (p *plot) infer(entry pb.Entry, eventType, text string) {
	p.add(Event{Sequence: entry.Sequence, Time: entry.Time, Publisher: entry.Publisher, Type: eventType, Text: model.Printable(text)})
}

func (p *plot) add(step Event) {
	step.Routine = false
	if p.steps = append(p.steps, step); len(p.steps) > firstSteps+lastSteps {
		p.steps = slices.Delete(p.steps, firstSteps, firstSteps+1)
		p.omitted++
	}
}

// omissions returns a note if steps were left out.
func (p *plot) omissions() []string {
	if p.omitted == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The story leaves out %s after #%d.", model.Count(p.omitted, "step"), p.steps[firstSteps-1].Sequence)}
}
