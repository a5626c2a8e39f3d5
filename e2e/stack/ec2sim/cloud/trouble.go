package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/e2e/stack/ec2sim/userdata"
	"joiner.sh/joiner/internal/aws/catalog"
)

const (
	maxCalls      = 5000
	maxRejections = 1000
)

// glob treats an empty pattern as matching everything, and a malformed one as matching nothing.
func glob(pattern, name string) bool {
	matched, err := path.Match(cmp.Or(pattern, "*"), name)
	return pattern == name || (err == nil && matched)
}

// covers reports whether o's globs match the names in part.
func covers(o, part control.Outage) bool {
	return glob(o.InstanceType, part.InstanceType) && glob(o.Zone, part.Zone) &&
		glob(o.CapacityType, part.CapacityType) && glob(o.SubnetID, part.SubnetID)
}

// offerings returns the offerings that o's globs match.
func (c *Cloud) offerings(o control.Outage) []control.Outage {
	var matched []control.Outage
	for _, t := range slices.DeleteFunc(slices.Clone(c.types), func(t catalog.InstanceType) bool { return !glob(o.InstanceType, t.Name) }) {
		for _, s := range subnets {
			for _, capacityType := range []string{control.Spot, control.OnDemand} {
				offering := control.Outage{InstanceType: t.Name, Zone: s.Zone.Name, CapacityType: capacityType, SubnetID: s.ID}
				if covers(o, offering) {
					matched = append(matched, offering)
				}
			}
		}
	}
	return matched
}

var errNoOffering = errors.New("no offering matches: instanceType must match a type in the catalog, " +
	"zone one of us-west-2a to us-west-2c, capacityType spot or on-demand, and subnetID a subnet in that zone")

// TakeCapacity starts an outage, in place of any with the same globs. One that
// matches nothing is refused: it is a typing mistake that would let a test pass idly.
func (c *Cloud) TakeCapacity(o control.Outage) error {
	if o.Remaining < 0 {
		return errors.New("remaining cannot be negative")
	}
	if len(c.offerings(o)) == 0 {
		return errNoOffering
	}
	c.outages = append(slices.DeleteFunc(c.outages, func(old control.Outage) bool { return covers(o, old) && covers(old, o) }), o)
	return nil
}

// ReturnCapacity ends the outages that lie wholly within o. It changes nothing
// if that would leave a part of o without capacity.
func (c *Cloud) ReturnCapacity(o control.Outage) error {
	if len(c.offerings(o)) == 0 {
		return errNoOffering
	}
	var kept []control.Outage
	for _, old := range c.outages {
		affected := c.offerings(old)
		total := len(affected)
		switch outside := len(slices.DeleteFunc(affected, func(part control.Outage) bool { return covers(o, part) })); outside {
		case total:
			kept = append(kept, old)
		case 0:
		default:
			return fmt.Errorf("that is only a part of the outage %+v; end it whole, then take away what should stay out", old)
		}
	}
	c.outages = kept
	return nil
}

// Outages lists the outages in force.
func (c *Cloud) Outages() []control.Outage { return append([]control.Outage{}, c.outages...) }

// Inject queues a fault.
func (c *Cloud) Inject(f control.Fault) error {
	switch {
	case (f.Code == "") == (f.Reply == ""):
		return errors.New("a fault needs either code or reply")
	case f.Reply != "" && f.Reply != control.Hold && f.Reply != control.Drop:
		return fmt.Errorf("reply must be hold or drop, not %q", f.Reply)
	case f.Count < 0:
		return errors.New("count cannot be negative")
	case f.Inside200 && f.Code == "":
		return errors.New("inside200 needs a code")
	case (f.Inside200 || f.CapacityType != "") && f.Action != "CreateFleet":
		return errors.New("inside200 and capacityType apply only to CreateFleet")
	case f.CapacityType != "" && f.CapacityType != control.Spot && f.CapacityType != control.OnDemand:
		return fmt.Errorf("capacityType must be spot or on-demand, not %q", f.CapacityType)
	}
	c.faults = append(c.faults, f)
	return nil
}

// TakeFault uses up one turn of the first fault that applies to a call. It returns the zero Fault if none does.
func (c *Cloud) TakeFault(action, capacityType string) control.Fault {
	for at, f := range c.faults {
		if f.Action != action || !glob(f.CapacityType, capacityType) {
			continue
		}
		if f.Count == 1 {
			c.faults = slices.Delete(c.faults, at, at+1)
		} else if f.Count > 1 {
			c.faults[at].Count--
		}
		return f
	}
	return control.Fault{}
}

// Faults lists the faults not yet used up.
func (c *Cloud) Faults() []control.Fault { return append([]control.Fault{}, c.faults...) }

// ClearFaults removes every fault.
func (c *Cloud) ClearFaults() { c.faults = nil }

type quirks struct {
	control.Quirks
	taint *corev1.Taint
}

// SetQuirks replaces the quirks of instances launched from now on.
func (c *Cloud) SetQuirks(q control.Quirks) error {
	if q.MemoryShortPercent < 0 || q.MemoryShortPercent > 99 {
		return errors.New("memoryShortPercent must be from 0 to 99")
	}
	if q.TaintFor < 0 || (q.TaintFor > 0 && q.Taint == "") {
		return errors.New("taintFor needs a taint, and cannot be negative")
	}
	if q.DevicesAfter < 0 || q.SickDevices < 0 {
		return errors.New("devicesAfter and sickDevices cannot be negative")
	}
	if q.Zone+q.InstanceType != "" && len(c.offerings(control.Outage{Zone: q.Zone, InstanceType: q.InstanceType})) == 0 {
		return errNoOffering
	}
	next := quirks{Quirks: q}
	if q.Taint != "" {
		taint, err := userdata.ParseTaint(q.Taint)
		if err != nil {
			return err
		}
		next.taint = &taint
	}
	c.quirks = next
	return nil
}

// Quirks returns the quirks in force.
func (c *Cloud) Quirks() control.Quirks { return c.quirks.Quirks }

// RecordCall numbers a call and adds it to the list, which keeps only the latest.
func (c *Cloud) RecordCall(call control.Call) {
	c.callCount++
	call.Seq = c.callCount
	c.calls = appendLatest(c.calls, call, maxCalls)
}

// Calls lists the latest calls of an action, or of all if it is empty.
func (c *Cloud) Calls(action string) []control.Call {
	return slices.DeleteFunc(append([]control.Call{}, c.calls...), func(call control.Call) bool {
		return action != "" && call.Action != action
	})
}

// RecordRejection counts a pod that a kubelet refused.
func (c *Cloud) RecordRejection(r control.Rejection) {
	c.rejections.Total++
	c.rejections.ByReason[r.Reason]++
	c.rejections.Latest = appendLatest(c.rejections.Latest, r, maxRejections)
}

// Rejections reports the pods that kubelets refused.
func (c *Cloud) Rejections() control.Rejections {
	r := c.rejections
	r.ByReason, r.Latest = maps.Clone(r.ByReason), append([]control.Rejection{}, r.Latest...)
	return r
}
