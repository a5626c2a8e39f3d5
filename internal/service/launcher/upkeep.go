package launcher

import (
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/aws/fleet"
	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// templateState is what is known of a launch template in EC2.
type templateState struct {
	exists bool
	usedAt time.Time
	job    job              // creates or deletes it
	fault  *nodeclass.Fault // why EC2 refused to create it
}

func (c *Core) templateState(name string) *templateState {
	if c.templates[name] == nil {
		c.templates[name] = &templateState{usedAt: c.now}
	}
	return c.templates[name]
}

// ensureTemplates reports whether a draft's templates exist, and creates those that do not.
// It fails the launch if EC2 refused one.
func (c *Core) ensureTemplates(launch *pb.LaunchState, d *fleet.Draft) bool {
	all := true
	for _, t := range d.Templates {
		state := c.templateState(t.Name)
		state.usedAt = c.now
		if state.fault != nil {
			class := pb.FailureClass_FAILURE_CLASS_CONFIGURATION
			if kindOf(state.fault.Code) == unauthorized {
				class = pb.FailureClass_FAILURE_CLASS_AUTHORIZATION
			}
			fault := nodeclass.Fault{Code: state.fault.Code, Message: "creating a launch template: " + state.fault.Message}
			c.fail(launch, c.poolFailure(launch.GetLaunch(), class, fault))
			return false
		}
		all = all && state.exists
		if !state.exists && c.ready(&state.job) {
			c.start(&state.job, &createTemplate{template: t})
		}
	}
	return all
}

// forgetTemplateFaults runs after the waiting launches have been failed, so that the next launch tries to create the template again.
func (c *Core) forgetTemplateFaults() {
	maps.DeleteFunc(c.templates, func(_ string, state *templateState) bool { return state.fault != nil })
}

// touchTemplates keeps cleanUp from deleting the templates of an open call, which an earlier term may have made.
func (c *Core) touchTemplates(call *pb.Call) {
	for _, t := range call.GetTemplates() {
		if state := c.templates[t.GetName()]; state != nil {
			state.usedAt = c.now
		}
	}
}

// forgetTemplates has all of a call's templates created again, because EC2 does not say which one is missing.
func (c *Core) forgetTemplates(call *pb.Call) {
	for _, t := range call.GetTemplates() {
		if state := c.templates[t.GetName()]; state != nil {
			state.exists = false
		}
	}
}

type createTemplate struct {
	template *nodeclass.LaunchTemplate
	outcome
}

func (t *createTemplate) finish(c *Core) {
	state := c.templateState(t.template.Name)
	switch {
	case t.fault == nil:
		state.exists, state.job = true, job{}
	case t.fault.Passing:
		c.retry(&state.job)
	default:
		state.fault, state.job = t.fault, job{}
	}
}

func (c *Core) cleanUp() {
	if c.ready(&c.templateJob) {
		c.start(&c.templateJob, &listTemplates{})
	}
	for _, name := range slices.Sorted(maps.Keys(c.templates)) {
		state := c.templates[name]
		switch {
		case state.job.running || c.now.Sub(state.usedAt) <= c.UnusedAfter:
		case state.exists:
			state.exists = false
			c.start(&state.job, &deleteTemplate{name: name})
		default:
			delete(c.templates, name)
		}
	}
	if c.profileJob.next.IsZero() {
		c.repeat(&c.profileJob, c.CleanupInterval) // nothing is urgent at the start of a term
	}
	if c.ready(&c.profileJob) {
		t := &deleteProfiles{before: c.now.Add(-c.UnusedAfter)}
		for _, class := range world.Sorted(c.world.NodeClasses) {
			if class.GetRole() != "" {
				t.roles = append(t.roles, class.GetRole())
			}
		}
		c.start(&c.profileJob, t)
	}
}

// listTemplates finds the launch templates that earlier terms made, so that they are reused or deleted.
type listTemplates struct {
	outcome
	names []string
}

func (t *listTemplates) finish(c *Core) {
	c.repeat(&c.templateJob, c.CleanupInterval)
	for _, name := range t.names {
		if c.templates[name] == nil {
			c.templateState(name).exists = true
		}
	}
}

type deleteTemplate struct {
	name string
	outcome
}

// finish ignores a fault: the next listing finds what is left.
func (t *deleteTemplate) finish(c *Core) { c.templateState(t.name).job = job{} }

// deleteProfiles deletes Joiner's older instance profiles that are for none of these roles.
type deleteProfiles struct {
	roles  []string
	before time.Time
	outcome
}

func (*deleteProfiles) finish(c *Core) { c.repeat(&c.profileJob, c.CleanupInterval) }
