package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// rollLingers is how long a roll stays on show once no node is left in it. A node that falls due meanwhile carries it on.
const rollLingers = 10 * time.Minute

// A roll is a pool's nodes being replaced because they have drifted or expired.
// The world has those that are left, and forgets those that are gone, so the console counts them.
type roll struct {
	since, endedAt time.Time
	left, gone     int
	// inherited says that it was under way in the world that the console started from.
	inherited bool
}

type rollKey struct {
	pool   string
	reason pb.RetirementReason
}

type rolls struct {
	byKey map[rollKey]*roll
	// members has the roll of each instance that is in one.
	members map[string]rollKey
}

func newRolls(w *world.World) rolls {
	r := rolls{byKey: map[rollKey]*roll{}, members: map[string]rollKey{}}
	for id := range w.Instances {
		r.update(w, id)
	}
	for _, under := range r.byKey {
		under.inherited = true
	}
	return r
}

func (r rolls) observe(w *world.World, changes []world.Change) {
	maps.DeleteFunc(r.byKey, func(_ rollKey, under *roll) bool { return under.over(w.Time) })
	for _, change := range changes {
		if change.Kind == world.KindInstance {
			r.update(w, change.Key)
		}
	}
}

func (r *roll) over(now time.Time) bool { return r.left == 0 && now.Sub(r.endedAt) > rollLingers }

// rollOf returns the roll that an instance is in, if any.
func rollOf(w *world.World, state *pb.InstanceState) (rollKey, bool) {
	reason := cmp.Or(state.GetRetirement().GetReason(), w.Moves[state.GetMoveId()].GetMove().GetReason(), state.GetStay().GetWanted())
	return rollKey{state.GetInstance().GetPool(), reason},
		reason == pb.RetirementReason_RETIREMENT_REASON_DRIFTED || reason == pb.RetirementReason_RETIREMENT_REASON_EXPIRED
}

func (r rolls) update(w *world.World, id string) {
	state := w.Instances[id]
	key, due := rollOf(w, state)
	if was, member := r.members[id]; member {
		// A node that was due and is retired for another reason, such as being empty, has still been replaced.
		if !due && state.GetRetirement() != nil {
			return
		}
		under := r.byKey[was]
		under.left, under.endedAt = under.left-1, w.Time
		if state == nil {
			under.gone++
		}
		delete(r.members, id)
	}
	if due {
		if r.byKey[key] == nil {
			r.byKey[key] = &roll{since: w.Time}
		}
		r.members[id] = key
		r.byKey[key].left++
	}
}

// prepend adds what rolls had done before the world that the console started from.
func (r rolls) prepend(earlier rolls) {
	for key, before := range earlier.byKey {
		switch under := r.byKey[key]; {
		case under == nil && before.left == 0:
			r.byKey[key] = before
		case under != nil && (under.inherited || before.left == 0 && !before.over(under.since)):
			under.since, under.gone = before.since, under.gone+before.gone
		}
	}
}

type rollProgress struct {
	Pool    string    `json:"pool"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
	EndedAt time.Time `json:"endedAt,omitzero"`
	Gone    int       `json:"gone"`
	Going   int       `json:"going"`
	Waiting int       `json:"waiting"`
	// HeldBy says what keeps most of the nodes that wait.
	HeldBy string `json:"heldBy,omitempty"`
}

func (r rolls) progress(w *world.World, now time.Time) []rollProgress {
	stays := map[rollKey][]*pb.Stay{}
	for _, id := range slices.Sorted(maps.Keys(r.members)) {
		if m := w.Machine(id); !m.Going() {
			stays[r.members[id]] = append(stays[r.members[id]], m.State.GetStay())
		}
	}
	all := []rollProgress{}
	for key, under := range r.byKey {
		if under.over(now) || under.left+under.gone == 0 {
			continue
		}
		p := rollProgress{
			Pool: key.pool, Reason: story.ReasonWord(key.reason), Since: under.since,
			Gone: under.gone, Going: under.left - len(stays[key]), Waiting: len(stays[key]), HeldBy: commonest(stays[key]),
		}
		if under.left == 0 {
			p.EndedAt = under.endedAt
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b rollProgress) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}

func commonest(stays []*pb.Stay) string {
	var most *pb.Stay
	counts := map[string]int{}
	for _, stay := range stays {
		counts[stay.GetRule()]++
		if most == nil || counts[stay.GetRule()] > counts[most.GetRule()] {
			most = stay
		}
	}
	if most == nil {
		return ""
	}
	return shorten(fmt.Sprintf("%s kept (%s): %s", model.Count(counts[most.GetRule()], "node"), most.GetRule(), most.GetReason()))
}
