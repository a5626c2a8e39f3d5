package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// mover is the working state of one call of Move. docs/retiring.md describes the method.
type mover struct {
	*disruption.Judge
	snapshot *snapshot.Snapshot
	world    *world.World
	settings *pb.Settings
	now      time.Time
	plan     Plan

	candidates []*candidate
	// survey has all the free candidates' pods as its classes, and is what each trial starts from.
	survey *round
	// work is how much more the trials may do.
	work  int
	sizes map[string]poolSize // filled as needed
}

// candidate is a node that is not leaving yet.
type candidate struct {
	state   *pb.InstanceState
	node    *pb.Node
	reason  pb.RetirementReason
	message string
	stay    disruption.Stay
	// free says that nothing but the search keeps it.
	free bool

	// The rest is filled by the survey.
	host      *fit.Node
	tenants   []tenant
	evictions int
	// guarded counts its pods in each PodDisruptionBudget.
	guarded map[*pb.PodBudget]int
	price   int64
	// waste is its price, less what its pods would cost on a node that they filled.
	waste int64
}

func (c *candidate) id() string   { return c.state.GetInstance().GetId() }
func (c *candidate) pool() string { return c.state.GetInstance().GetPool() }

// Move looks for busy nodes to retire, plans at most one move, and says why each other node stays.
// On a stale world it says nothing.
func Move(w *world.World, settings *pb.Settings, now time.Time) Plan {
	s := snapshot.New(w)
	m := &mover{Judge: disruption.NewJudge(s, settings, now), snapshot: s, world: w, settings: settings, now: now, work: moveWork}
	m.sizes = map[string]poolSize{}
	m.plan.RoundID = fmt.Sprintf("%s-%d-move", w.Epoch, w.Sequence)
	if w.Stale(now, settings.GetStaleAfter().AsDuration()) != "" {
		return m.plan
	}
	m.gather()
	if t := m.search(); t != nil {
		m.write(t)
	}
	m.writeStays()
	return m.plan
}

func (m *mover) gather() {
	wait, doomed := m.wait(), slices.Collect(m.world.Doomed())
	for _, state := range world.Sorted(m.world.Instances) {
		node := m.world.NodeOf(state.GetInstance().GetId())
		if node == nil || state.GetRetirement() != nil || state.GetMoveId() != "" {
			continue
		}
		c := &candidate{state: state, node: node}
		if message := interruption(state, m.now); message != "" {
			if c.stay = spared(m.snapshot, state); !c.stay.None() {
				c.reason, c.message = pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED, message
				m.candidates = append(m.candidates, c)
			}
			continue
		}
		c.reason, c.message = m.Want(state)
		c.stay = m.Keeps(state, c.reason)
		// A pool's regrets hold back what is done for price, and not what is done for preferences.
		returning := c.stay.Rule == disruption.RuleRegret && node.GetFallback() && m.Keeps(state, disruption.Preference).None()
		switch {
		case !c.stay.None() && !returning:
		case state.GetEmptySince() != nil && (c.reason == disruption.Empty || c.reason == disruption.NodeDeleted || c.reason == disruption.PoolDeleted):
			c.stay = disruption.Stay{Rule: disruption.RuleTurn, Reason: "it is empty, and goes unless a pending pod could use it"}
		case !disruption.Certain(c.reason) && awaited(m.snapshot, state, doomed):
			c.stay = disruption.Stay{Rule: disruption.RuleTurn, Reason: "it is kept for a pod that is about to lose its node"}
		case disruption.Certain(c.reason) || wait == "":
			c.free = true
		default:
			c.stay = disruption.Stay{Rule: disruption.RuleTurn, Reason: wait}
		}
		m.candidates = append(m.candidates, c)
	}
}

// wait says why the room that open nodes have cannot be counted on now, or "".
func (m *mover) wait() string {
	if len(m.world.Moves) > 0 {
		return "another move is under way"
	}
	// A pod on a node that only awaits maintenance may run there for weeks.
	urgent := func(pod fit.Pod) bool {
		notice := m.world.Instances[m.world.NodeNamed(pod.GetNodeName()).GetInstanceId()].GetInterruption()
		return m.world.Pods[pod.GetUid()].GetRefusal() == "" && notice.GetKind() != pb.InterruptionKind_INTERRUPTION_KIND_SCHEDULED_CHANGE
	}
	if slices.ContainsFunc(m.snapshot.Waiting(), urgent) {
		return "pending pods are placed first"
	}
	return ""
}

// search returns the move for the most urgent reason that has one.
func (m *mover) search() *trial {
	if !slices.ContainsFunc(m.candidates, func(c *candidate) bool { return c.free }) {
		return nil
	}
	m.look()
	for _, reason := range []pb.RetirementReason{
		disruption.NodeDeleted, disruption.Unhealthy, disruption.PoolDeleted, disruption.Expired, disruption.Drifted, disruption.Preference,
	} {
		if t := m.replace(reason); t != nil {
			return t
		}
		if reason == disruption.Expired {
			if t := m.expireAtLimit(); t != nil {
				return t
			}
		}
	}
	return m.consolidate()
}

// freeFor returns the free candidates for a reason.
func (m *mover) freeFor(reason pb.RetirementReason) []*candidate {
	return slices.DeleteFunc(slices.Clone(m.candidates), func(c *candidate) bool {
		if reason == disruption.Preference {
			return !c.free || c.reason != disruption.Underused || !m.mayReturn(c)
		}
		return !c.free || c.reason != reason || reason == disruption.Underused && c.stay.Rule == disruption.RuleRegret
	})
}

// mayReturn reports whether a fallback has a pod that a new node would serve better now. If only a shortage is in the way, it notes that.
func (m *mover) mayReturn(c *candidate) bool {
	if !c.node.GetFallback() {
		return false
	}
	r := m.survey
	for i, t := range c.tenants {
		switch {
		case i > 0 && t.class == c.tenants[i-1].class:
		case r.aim(t.class, t.standing, t.class.usable.and(r.affordable)) != t.standing:
			return true
		case c.stay.None() && r.aim(t.class, t.standing, t.class.possible) != t.standing:
			c.stay = disruption.Stay{Rule: disruption.RulePreference, Reason: "it is a fallback, and what its pods prefer cannot be had yet"}
		}
	}
	return false
}

// replace moves as many of a reason's nodes as the budgets allow, oldest first, leaving out those that cannot go.
func (m *mover) replace(reason pb.RetirementReason) *trial {
	left := m.freeFor(reason)
	slices.SortStableFunc(left, func(a, b *candidate) int {
		// A node that could not go last time must not use up the search for ever.
		return cmp.Or(cmp.Compare(one(a.refused()), one(b.refused())), a.node.GetCreatedAt().AsTime().Compare(b.node.GetCreatedAt().AsTime()))
	})
	if first := slices.IndexFunc(left, (*candidate).refused); first >= 0 {
		rotate(left[first:], m.now)
	}
	for most, floor := len(left), m.work/2; len(left) > 0 && m.work > floor; {
		set := m.allowed(left[:min(most, len(left))], reason)
		t := m.try(set, reason)
		culprits := t.culprits()
		switch {
		case len(culprits) == 0 || disruption.Certain(reason):
			return t
		case len(set) > 1 && len(culprits) == len(set): // under a limit, fewer may go where all could not
			most = len(set) / 2
		default:
			left = slices.DeleteFunc(left, func(c *candidate) bool {
				stay, guilty := culprits[c]
				if guilty && !stay.None() {
					c.stay = stay
				}
				return guilty
			})
		}
	}
	return nil
}

func (c *candidate) refused() bool {
	rule := disruption.Rule(c.state.GetStay().GetRule())
	return rule == disruption.RuleNoPlace || rule == disruption.RulePreference
}

// allowed returns the first candidates that the budgets and the size of a move allow.
func (m *mover) allowed(candidates []*candidate, reason pb.RetirementReason) []*candidate {
	var set []*candidate
	rooms, guarded, pods := map[string]*disruption.Room{}, map[*pb.PodBudget]int{}, 0
	for _, c := range candidates {
		if len(set) == maxMoveNodes || len(set) > 0 && pods+len(c.tenants) > maxMovePods {
			break
		}
		if rooms[c.pool()] == nil {
			rooms[c.pool()] = new(*m.Room(c.state, reason))
		}
		if len(set) > 0 && tooSlow(guarded, c) || !rooms[c.pool()].Take(c.node) {
			continue
		}
		set, pods = append(set, c), pods+len(c.tenants)
		for budget, n := range c.guarded {
			guarded[budget] += n
		}
	}
	return set
}

// maxWaves is how many times over a move may use what a PodDisruptionBudget allows at once.
const maxWaves = 8

// tooSlow reports whether one more node would make a move's drain likely to outlast the move.
func tooSlow(guarded map[*pb.PodBudget]int, c *candidate) bool {
	for budget, n := range c.guarded {
		if guarded[budget] > 0 && guarded[budget]+n > maxWaves*int(max(budget.GetAllowed(), 1)) {
			return true
		}
	}
	return false
}

// rotate starts a list at a place that changes with the time, so that rounds that each see only its head see it all between them.
func rotate[T any](list []T, now time.Time) {
	if len(list) > 0 {
		const goldenRatio = 0x9E3779B9
		at := uint64(uint32(now.Unix())*goldenRatio) * uint64(len(list)) >> 32
		copy(list, slices.Concat(list[at:], list[:at]))
	}
}

func (m *mover) writeStays() {
	moving := map[string]bool{}
	for _, retirement := range m.plan.Move.GetRetirements() {
		moving[retirement.GetInstanceId()] = true
	}
	type key struct {
		disruption.Stay
		wanted pb.RetirementReason
	}
	stays := map[key]*pb.Stay{}
	for _, c := range m.candidates {
		if moving[c.id()] {
			continue
		}
		k := key{Stay: m.stayOf(c)}
		if c.message != "" || k.Rule == disruption.RuleBudget {
			k.wanted = c.reason
		}
		if stays[k] == nil {
			stays[k] = &pb.Stay{Rule: string(k.Rule), Reason: k.Reason, Wanted: k.wanted}
			m.plan.Stays = append(m.plan.Stays, stays[k])
		}
		stays[k].InstanceIds = append(stays[k].InstanceIds, c.id())
	}
}

// stayOf lets an earlier search's finding stand until there is a newer one.
func (m *mover) stayOf(c *candidate) disruption.Stay {
	old := disruption.Stay{Rule: disruption.Rule(c.state.GetStay().GetRule()), Reason: c.state.GetStay().GetReason()}
	searched := c.refused() || old.Rule == disruption.RuleSaving && c.reason == disruption.Underused
	switch {
	case searched && (c.stay.None() || c.stay.Rule == disruption.RuleTurn):
		return old
	case !c.stay.None():
		return c.stay
	case m.plan.Move != nil:
		return disruption.Stay{Rule: disruption.RuleTurn, Reason: "another move is under way"}
	case c.reason == disruption.Underused:
		return noSaving
	}
	return disruption.Stay{Rule: disruption.RuleTurn, Reason: "other nodes were tried first"}
}

func countEvictions(w *world.World, nodeName string) (n int) {
	for state := range w.PodsOn(nodeName) {
		n += one(!model.Overhead(state.GetPod()) && !state.GetPod().GetDeleting())
	}
	return n
}
