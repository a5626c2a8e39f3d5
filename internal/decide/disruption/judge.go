package disruption

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The reasons to retire a node, by shorter names.
const (
	Empty       = pb.RetirementReason_RETIREMENT_REASON_EMPTY
	NodeDeleted = pb.RetirementReason_RETIREMENT_REASON_NODE_DELETED
	PoolDeleted = pb.RetirementReason_RETIREMENT_REASON_POOL_DELETED
	Underused   = pb.RetirementReason_RETIREMENT_REASON_UNDERUSED
	Preference  = pb.RetirementReason_RETIREMENT_REASON_PREFERENCE
	Drifted     = pb.RetirementReason_RETIREMENT_REASON_DRIFTED
	Expired     = pb.RetirementReason_RETIREMENT_REASON_EXPIRED
	Unhealthy   = pb.RetirementReason_RETIREMENT_REASON_UNHEALTHY
)

// Optional reports whether a reason is only an improvement, which must cost no pod anything but a restart.
// That is the safe guess for a later release's reason.
func Optional(reason pb.RetirementReason) bool {
	return reason == Underused || reason == Preference || !pb.Known(reason)
}

// Certain reports whether a node goes for this reason even if its pods have nowhere to go.
func Certain(reason pb.RetirementReason) bool {
	return reason == NodeDeleted || reason == PoolDeleted || reason == Unhealthy
}

// Chosen reports whether a reason is Joiner's own choice, and neither a person's delete nor AWS's doing.
func Chosen(reason pb.RetirementReason) bool {
	return reason != NodeDeleted && reason != PoolDeleted && reason != pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED
}

// Judge answers for the nodes of one world at one time.
type Judge struct {
	snapshot *snapshot.Snapshot
	world    *world.World
	settings *pb.Settings
	now      time.Time

	recovering bool
	unclaimed  map[string]bool // instances whose NodeClaim is being deleted
	replacing  map[string]bool // moves that have not ended, or still have a node to drain
	// These are filled when first needed.
	podBudgets *PodBudgets
	pinned     map[string]string // the first pending pod that is pinned to each host
	census     map[string]health // by pool, and for the cluster under ""
	rooms      map[roomKey]*Room
}

// NewJudge reads little: the rest is worked out when it is asked for.
func NewJudge(s *snapshot.Snapshot, settings *pb.Settings, now time.Time) *Judge {
	j := &Judge{snapshot: s, world: s.World, settings: settings, now: now, unclaimed: map[string]bool{}, rooms: map[roomKey]*Room{}}
	j.replacing = map[string]bool{}
	for id := range s.World.Moves {
		j.replacing[id] = true
	}
	for _, state := range s.World.Instances {
		if id := state.GetRetirement().GetMoveId(); id != "" && !state.GetDrained() {
			j.replacing[id] = true
		}
		j.recovering = j.recovering || state.GetInherited() && now.Sub(state.GetSince().AsTime()) < settings.GetRegistrationTimeout().AsDuration()
	}
	for _, claim := range s.World.NodeClaims {
		if claim.GetDeleting() {
			j.unclaimed[claim.GetInstanceId()] = true
		}
	}
	return j
}

// Recovering reports whether history was lost so lately that any node may be one that pods are counting on.
func (j *Judge) Recovering() bool { return j.recovering }

// A replacement waits for a blocked drain for this many move timeouts.
const replacementPatience = 6

// Replacing reports whether an instance was bought for pods that may still be evicted.
func (j *Judge) Replacing(state *pb.InstanceState) bool {
	return j.replacing[state.GetBoughtFor()] && j.now.Sub(state.GetSince().AsTime()) < replacementPatience*j.settings.GetMoveTimeout().AsDuration()
}

// Grace returns the longest that a node's drain may take, or nil.
func (j *Judge) Grace(state *pb.InstanceState, reason pb.RetirementReason) *durationpb.Duration {
	grace := state.GetGracePeriod()
	if pool := j.pool(state); pool.Pool != nil {
		grace = pool.GetDisruption().GetGracePeriod()
	}
	switch limit := j.settings.GetMoveTimeout(); {
	case reason == Empty || Optional(reason):
		return nil
	case reason == Unhealthy && (grace == nil || grace.AsDuration() > limit.AsDuration()):
		return limit // its pods may never end by themselves
	}
	return grace
}

func (j *Judge) node(state *pb.InstanceState) *pb.Node {
	return j.world.NodeOf(state.GetInstance().GetId())
}

func (j *Judge) pool(state *pb.InstanceState) *snapshot.Pool {
	return j.snapshot.Pool(state.GetInstance().GetPool())
}

// Deleted says what someone has deleted to be rid of an instance, or "".
func (j *Judge) Deleted(state *pb.InstanceState) string {
	switch {
	case j.node(state).GetDeleting():
		return "its Node is being deleted"
	case j.unclaimed[state.GetInstance().GetId()]:
		return "its NodeClaim is being deleted"
	}
	return ""
}

// Want returns the strongest reason to retire a node, and its wording. For a
// busy node with no other that is Underused, which only a search can confirm.
func (j *Judge) Want(state *pb.InstanceState) (pb.RetirementReason, string) {
	if message := j.Deleted(state); message != "" {
		return NodeDeleted, message
	}
	pool := j.pool(state)
	if pool.Pool == nil || pool.GetDeleting() {
		return PoolDeleted, "its pool was deleted"
	}
	// A reason that is held back gives way to those that may not be.
	ailing := j.ailing(j.node(state))
	if ailing != "" && j.manyUnhealthy(pool.GetName()).None() {
		return Unhealthy, ailing
	}
	empty := state.GetEmptySince() != nil
	if empty && j.Keeps(state, Empty).None() {
		return Empty, fmt.Sprintf("it has been empty for %s", j.now.Sub(state.GetEmptySince().AsTime()).Truncate(time.Second))
	}
	born := state.GetInstance().GetLaunchedAt()
	if born == nil {
		born = state.GetSince()
	}
	if after := pool.GetDisruption().GetExpireAfter(); after != nil && j.now.Sub(born.AsTime()) >= after.AsDuration() {
		return Expired, fmt.Sprintf("it is older than its pool allows (%s)", after.AsDuration())
	}
	if ailing != "" {
		return Unhealthy, ailing
	}
	if message := drift(j.world, pool, state.GetInstance(), j.node(state)); message != "" {
		return Drifted, "it has drifted: " + message
	}
	// Other pods may have landed on it, and would keep it for ever in a pool that does not consolidate.
	if name := state.GetMissingDevice(); name != "" && !empty && model.Amount(j.node(state).GetAllocatable(), name) == 0 {
		return Drifted, fmt.Sprintf("it has drifted: it was bought for %s, and does not advertise any", name)
	}
	if empty {
		return Empty, ""
	}
	return Underused, ""
}

// Settled reports whether a node has finished booting. The label outlives the log.
func Settled(instance *pb.InstanceState, node *pb.Node) bool {
	return instance.GetOpened() || instance.GetPlannedId() == "" && node.GetLabels()[model.LabelInitialized] != ""
}
