package cloud

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

type darkness struct {
	control.DarkZone
	since time.Time
}

// Darken makes a zone dark, or changes how dark it is.
func (c *Cloud) Darken(now time.Time, z control.DarkZone) error {
	if !slices.ContainsFunc(zones, func(known Zone) bool { return known.Name == z.Zone }) {
		return fmt.Errorf("zone must be one of %s to %s, not %q", zones[0].Name, zones[len(zones)-1].Name, z.Zone)
	}
	if earlier, ok := c.dark[z.Zone]; ok {
		now = earlier.since
	}
	c.dark[z.Zone] = darkness{z, now}
	c.markDarkChanged()
	return nil
}

// DarkZones lists the zones that are dark.
func (c *Cloud) DarkZones() []control.DarkZone {
	list := []control.DarkZone{}
	for _, name := range slices.Sorted(maps.Keys(c.dark)) {
		list = append(list, c.dark[name].DarkZone)
	}
	return list
}

// ClearDarkZones brings every dark zone back.
func (c *Cloud) ClearDarkZones() {
	c.markDarkChanged()
	clear(c.dark)
}

func (c *Cloud) markDarkChanged() {
	for id, i := range c.instances {
		if _, dark := c.dark[i.Subnet.Zone.Name]; dark {
			c.changed[id] = struct{}{}
		}
	}
}
