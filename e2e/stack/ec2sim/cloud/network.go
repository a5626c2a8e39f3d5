package cloud

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// VPCID names the account's only VPC.
const VPCID = "vpc-0a1b2c3d4e5f60718"

var vpcRange = netip.MustParsePrefix("192.168.0.0/16")

// A Zone is an availability zone.
type Zone struct{ Name, ID string }

// As in real accounts, the letters and the IDs are not in the same order.
var zones = []Zone{{Region + "a", "usw2-az2"}, {Region + "b", "usw2-az1"}, {Region + "c", "usw2-az3"}}

// A Subnet is a private subnet of the VPC.
type Subnet struct {
	ID, Name string
	Zone     Zone
	CIDR     netip.Prefix
	Free     int
	Tags     Tags
}

var subnets = []Subnet{
	{ID: "subnet-0000000000000a001", Name: "private-a1", Zone: zones[0], CIDR: netip.MustParsePrefix("192.168.0.0/18")},
	{ID: "subnet-0000000000000a002", Name: "private-a2", Zone: zones[0], CIDR: netip.MustParsePrefix("192.168.64.0/18")},
	{ID: "subnet-0000000000000b001", Name: "private-b1", Zone: zones[1], CIDR: netip.MustParsePrefix("192.168.128.0/18")},
	{ID: "subnet-0000000000000c001", Name: "private-c1", Zone: zones[2], CIDR: netip.MustParsePrefix("192.168.192.0/18")},
}

// A SecurityGroup belongs to the VPC.
type SecurityGroup struct {
	ID, Name string
	Tags     Tags
}

// The groups of the cluster's nodes, and the VPC's default one, which no cluster tag selects.
const (
	NodeGroupID    = "sg-0000000000000e001"
	defaultGroupID = "sg-0000000000000d001"
)

// DescribeAvailabilityZones takes zone names as IDs.
func (c *Cloud) DescribeAvailabilityZones(q Query) (Page[Zone], error) {
	name := func(z Zone) string { return z.Name }
	return listing[Zone]{
		kind: "zone", id: name, notFound: InvalidValue,
		fields: map[string]func(Zone) string{
			"zone-name": name, "zone-id": func(z Zone) string { return z.ID },
			"region-name": always[Zone](Region), "state": always[Zone]("available"),
			"zone-type": always[Zone]("availability-zone"), "opt-in-status": always[Zone]("opt-in-not-required"),
		},
	}.page(zones, q)
}

// DescribeSubnets lists subnets with their free addresses.
func (c *Cloud) DescribeSubnets(q Query) (Page[Subnet], error) {
	all := slices.Clone(subnets)
	for i, s := range all {
		all[i].Free = c.addresses[s.ID].free()
		all[i].Tags = clusterTags(q.Filters, Tags{"Name": s.Name, "kubernetes.io/role/internal-elb": "1"})
	}
	id := func(s Subnet) string { return s.ID }
	zone := func(s Subnet) string { return s.Zone.Name }
	return listing[Subnet]{
		kind: "subnet", id: id, notFound: "InvalidSubnetID.NotFound", minPage: 5, maxPage: 1000,
		tags: func(s Subnet) Tags { return s.Tags },
		fields: map[string]func(Subnet) string{
			"subnet-id": id, "availability-zone": zone, "vpc-id": always[Subnet](VPCID), "state": always[Subnet]("available"),
			"availability-zone-id": func(s Subnet) string { return s.Zone.ID },
			"cidr-block":           func(s Subnet) string { return s.CIDR.String() },
		},
	}.page(all, q)
}

// DescribeSecurityGroups lists security groups.
func (c *Cloud) DescribeSecurityGroups(q Query) (Page[SecurityGroup], error) {
	id := func(g SecurityGroup) string { return g.ID }
	return listing[SecurityGroup]{
		kind: "security group", id: id, notFound: "InvalidGroup.NotFound", minPage: 5, maxPage: 1000,
		tags: func(g SecurityGroup) Tags { return g.Tags },
		fields: map[string]func(SecurityGroup) string{
			"group-id": id, "vpc-id": always[SecurityGroup](VPCID),
			"group-name": func(g SecurityGroup) string { return g.Name },
		},
	}.page([]SecurityGroup{
		{ID: defaultGroupID, Name: "default"},
		{ID: NodeGroupID, Name: "nodes", Tags: clusterTags(q.Filters, Tags{"Name": "nodes"})},
	}, q)
}

// clusterTags adds to own the tags of whichever cluster the filters ask about,
// so that manifests from any cluster find their resources here.
func clusterTags(filters []Filter, own Tags) Tags {
	const clusterPrefix, discovery = "kubernetes.io/cluster/", "karpenter.sh/discovery"
	example := strings.NewReplacer("*", "ec2sim", "?", "x").Replace
	tags := maps.Clone(own)
	tags[discovery] = "ec2sim"
	for _, f := range filters {
		key, isTag := strings.CutPrefix(f.Name, "tag:")
		for _, value := range f.Values {
			switch {
			case isTag && (key == discovery || strings.HasPrefix(key, clusterPrefix)):
				tags[key] = example(value)
			case f.Name == "tag-key" && strings.HasPrefix(value, clusterPrefix) && tags[example(value)] == "":
				tags[example(value)] = "shared"
			}
		}
	}
	return tags
}

// An addressPool hands out a subnet's addresses in rotation.
type addressPool struct {
	first [4]byte
	size  int
	next  int
	taken map[netip.Addr]bool
	freed netip.Addr // the latest
}

func newAddressPool(cidr netip.Prefix, seed int64) *addressPool {
	size := 1<<(32-cidr.Bits()) - 5 // AWS keeps the first four and the last.
	return &addressPool{first: cidr.Addr().As4(), size: size, next: int(uint64(seed) % uint64(size)), taken: map[netip.Addr]bool{}}
}

func (p *addressPool) free() int { return p.size - len(p.taken) }

// take must be called only while an address is free.
func (p *addressPool) take(reuse bool) netip.Addr {
	if reuse && p.freed.IsValid() && !p.taken[p.freed] {
		p.taken[p.freed] = true
		return p.freed
	}
	for {
		offset := p.next + 4
		p.next = (p.next + 1) % p.size
		addr := netip.AddrFrom4([4]byte{p.first[0], p.first[1], p.first[2] + byte(offset>>8), byte(offset)})
		if !p.taken[addr] {
			p.taken[addr] = true
			return addr
		}
	}
}

// ZoneOf returns the name of a subnet's zone, or nothing if there is no such subnet.
func ZoneOf(subnetID string) string {
	for _, s := range subnets {
		if s.ID == subnetID {
			return s.Zone.Name
		}
	}
	return ""
}
