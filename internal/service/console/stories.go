package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
)

const (
	maxRelated     = 250
	maxSuggestions = 20
)

type toldStory struct {
	*story.Story
	// Related are a pod's node, or a node's or a workload's pods.
	Related     []subject `json:"related"`
	MoreRelated int       `json:"moreRelated"`
}

func (c *Console) tell(ctx context.Context, about subject) (toldStory, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.StoryTimeout)
	defer cancel()
	select {
	case c.telling <- struct{}{}:
		defer func() { <-c.telling }()
	case <-ctx.Done():
		return toldStory{}, ctx.Err()
	}
	question := replay.Question{Kind: about.Kind, Name: about.Name, At: c.present.end(), StaleAfter: c.options.StaleAfter}
	c.present.view(func(_ *world.World, now time.Time) { question.Now = now })
	question.Since.Time = question.Now.Add(-c.options.History) // A workload has no start, and a week of the log is slow to read.
	told, err := c.source.Why(ctx, question)
	if err != nil {
		return toldStory{}, err
	}
	var all []subject
	c.present.view(func(w *world.World, _ time.Time) { all = related(w, told) })
	slices.SortFunc(all, byName)
	return toldStory{told, all[:min(len(all), maxRelated)], max(len(all)-maxRelated, 0)}, nil
}

func related(w *world.World, told *story.Story) []subject {
	found := []subject{}
	if told.Kind == story.KindPod {
		if name := w.Pods[told.ID].GetPod().GetNodeName(); name != "" {
			found = append(found, subject{story.KindNode, name})
		}
		return found
	}
	if told.Kind.IsWorkload() {
		workload := told.Kind.Workload(told.Name)
		for _, state := range w.Pods {
			if pod := state.GetPod(); pod.GetNamespace() == workload.Namespace && model.Workload(pod) == workload {
				found = append(found, subject{story.KindPod, model.PodName(pod)})
			}
		}
		return found
	}
	for state := range w.PodsOn(cmp.Or(w.NodeOf(told.ID), w.Nodes[told.ID]).GetName()) {
		found = append(found, subject{story.KindPod, model.PodName(state.GetPod())})
	}
	return found
}

func byName(a, b subject) int { return cmp.Compare(a.Name, b.Name) }

// suggest returns the first few nodes and pods whose names contain a text.
func (c *Console) suggest(text string) []subject {
	found := []subject{}
	consider := func(s subject) {
		if at, _ := slices.BinarySearchFunc(found, s, byName); at < maxSuggestions {
			found = slices.Insert(found, at, s)[:min(len(found)+1, maxSuggestions)]
		}
	}
	c.present.view(func(w *world.World, _ time.Time) {
		for _, node := range w.Nodes {
			if strings.Contains(node.GetName(), text) {
				consider(subject{story.KindNode, node.GetName()})
			}
		}
		for _, state := range w.Pods {
			if name := model.PodName(state.GetPod()); strings.Contains(name, text) {
				consider(subject{story.KindPod, name})
			}
		}
	})
	return found
}
