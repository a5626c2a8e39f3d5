package launcher

import (
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/aws/fleet"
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

// failsBothCapacityTypes reports whether an error would be the same for spot and on-demand. If not, the other
// capacity type is still tried, because a policy, a missing role or a parameter can break spot alone.
func failsBothCapacityTypes(cause fleet.Refused) bool {
	subject, _, _ := strings.Cut(cause.Code, ".")
	if subject == "AuthFailure" {
		return subject == cause.Code // Its subcodes are about spot's service-linked role.
	}
	return poolWide(cause.Code) || kindOfRefusal(cause) == notFound ||
		slices.Contains([]string{"InvalidAMIID", "InvalidSubnetID", "InvalidBlockDeviceMapping"}, subject)
}

// marksFor returns marks for the offerings that failed with the cause, for this pool alone. It marks the whole
// pool only if nothing launched, and the pool's other offerings are likely to fail in the same way.
func (c *Core) marksFor(state *pb.LaunchState, cause fleet.Refused, errors []fleet.Refused, partial bool) []*pb.Mark {
	pool, capacityType := state.GetLaunch().GetTemplate().GetPoolUid(), state.GetCall().GetCapacityType()
	if failsBothCapacityTypes(cause) {
		capacityType = pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED
	}
	var marks []*pb.Mark
	wholeCall := false
	for _, e := range errors {
		if kindOfRefusal(e) == kindOfRefusal(cause) {
			wholeCall = wholeCall || e.Where == nil
			marks = append(marks, &pb.Mark{PoolUid: pool, CapacityType: capacityType, InstanceType: e.Where.GetInstanceType(), Zone: e.Where.GetZone()})
		}
	}
	marks = distinct(marks)
	everyOffering := len(marks) >= len(fleet.Overrides(state.GetCall()))
	if !partial && (wholeCall || poolWide(cause.Code) || kindOfRefusal(cause) == notFound || everyOffering && c.representsPool(state)) {
		return []*pb.Mark{{PoolUid: pool, CapacityType: capacityType}}
	}
	return marks
}

// representsPool reports whether a call's failure says anything about the rest of its pool. A call for a single family,
// for devices or for EFA may have failed because of what its pods asked for, and that must not stop other pods.
func (c *Core) representsPool(state *pb.LaunchState) bool {
	families := map[string]bool{}
	for _, o := range fleet.Overrides(state.GetCall()) {
		devices := c.world.Types[o.GetInstanceType()].GetDevices()
		if len(devices) == 0 || len(devices) == 1 && devices[model.EFA] > 0 {
			family, _, _ := strings.Cut(o.GetInstanceType(), ".")
			families[family] = true
		}
	}
	return len(families) > 1 && !state.GetLaunch().GetTemplate().GetEfa()
}

// A notFoundStreak is a series of answers in which EC2 does not know a node class's launch template or instance profile.
type notFoundStreak struct {
	since, latest time.Time
	backoff       job // It delays the node class's next launch.
}

// mayBePropagating records such an answer, and reports whether EC2 may simply not have learnt of a new resource yet.
func (c *Core) mayBePropagating(launch *pb.Launch) bool {
	class := c.classes[launch.GetTemplate().GetNodeClassUid()]
	if class == nil {
		return false
	}
	// A streak lasts longer than the marks that it causes, so that a misspelt name is waited for only once.
	if c.now.Sub(class.notFoundStreak.latest) > 2*max(c.UnavailableFor, visibleWithin) {
		class.notFoundStreak = notFoundStreak{since: c.now}
	}
	class.notFoundStreak.latest = c.now
	if c.now.Sub(class.notFoundStreak.since) >= visibleWithin {
		return false
	}
	if c.due(class.notFoundStreak.backoff.next) { // Launches that fail within one pause count as one failure.
		c.retry(&class.notFoundStreak.backoff)
	}
	return true
}
