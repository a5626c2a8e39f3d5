package launcher

import (
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// visibleWithin is how long EC2 is given to learn of a new launch template or instance profile.
const visibleWithin = 45 * time.Second

// poolWide reports whether a code is about something that all of a pool's offerings share.
func poolWide(code string) bool {
	subject, _, _ := strings.Cut(code, ".")
	return slices.Contains([]string{
		"AuthFailure", "PendingVerification", "Blocked", "InvalidClientTokenId", "InvalidGroup", "InvalidUserData",
		"InvalidLaunchTemplateName", "InvalidLaunchTemplateId",
	}, subject)
}

// everyMarket reports whether an error would be the same for the other capacity type. Otherwise that
// is left to try: a policy, a missing role or a parameter can break spot alone.
func everyMarket(cause refused) bool {
	subject, _, _ := strings.Cut(cause.Code, ".")
	if subject == "AuthFailure" {
		return subject == cause.Code // the others are about spot's role
	}
	return poolWide(cause.Code) || cause.kind() == unseen ||
		slices.Contains([]string{"InvalidAMIID", "InvalidSubnetID", "InvalidBlockDeviceMapping"}, subject)
}

// blame marks the offerings that gave the cause, for this pool alone. It marks the whole pool
// only if nothing launched, and the pool's other offerings are likely to fail in the same way.
func (c *Core) blame(state *pb.LaunchState, cause refused, errors []refused, partial bool) []*pb.Mark {
	pool, market := state.GetLaunch().GetTemplate().GetPoolUid(), state.GetCall().GetCapacityType()
	if everyMarket(cause) {
		market = pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED
	}
	var marks []*pb.Mark
	wholeCall := false
	for _, e := range errors {
		if e.kind() == cause.kind() {
			wholeCall = wholeCall || e.where == nil
			marks = append(marks, &pb.Mark{PoolUid: pool, CapacityType: market, InstanceType: e.where.GetInstanceType(), Zone: e.where.GetZone()})
		}
	}
	marks = distinct(marks)
	everyOffering := len(marks) >= len(overrides(state.GetCall()))
	if !partial && (wholeCall || poolWide(cause.Code) || cause.kind() == unseen || everyOffering && c.typical(state)) {
		return []*pb.Mark{{PoolUid: pool, CapacityType: market}}
	}
	return marks
}

// typical reports whether a call says anything of the rest of its pool. One for a single family,
// for devices or for EFA may have failed for what its pods asked, which must not stop the others.
func (c *Core) typical(state *pb.LaunchState) bool {
	families := map[string]bool{}
	for _, o := range overrides(state.GetCall()) {
		devices := c.world.Types[o.GetInstanceType()].GetDevices()
		if len(devices) == 0 || len(devices) == 1 && devices[model.EFA] > 0 {
			family, _, _ := strings.Cut(o.GetInstanceType(), ".")
			families[family] = true
		}
	}
	return len(families) > 1 && !state.GetLaunch().GetTemplate().GetEfa()
}

// An absence is a run of answers in which EC2 does not know a class's launch template or instance profile.
type absence struct {
	since, latest time.Time
	hold          job // keeps the class's next launch back
}

// stillNew notes such an answer, and reports whether it is too early to blame the class.
func (c *Core) stillNew(launch *pb.Launch) bool {
	class := c.classes[launch.GetTemplate().GetNodeClassUid()]
	if class == nil {
		return false
	}
	// A run outlasts the marks that it causes, so that a misspelt name is waited for only once.
	if c.now.Sub(class.absence.latest) > 2*max(c.UnavailableFor, visibleWithin) {
		class.absence = absence{since: c.now}
	}
	class.absence.latest = c.now
	if c.now.Sub(class.absence.since) >= visibleWithin {
		return false
	}
	if c.due(class.absence.hold.next) { // launches that fail side by side are one failure
		c.retry(&class.absence.hold)
	}
	return true
}
