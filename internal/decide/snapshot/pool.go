package snapshot

import (
	"fmt"
	"maps"
	"slices"

	"joiner.sh/joiner/internal/aws/sizing"
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Pool is a pool with its node class. Class and Resolution are nil while they are missing.
type Pool struct {
	*pb.Pool
	Class      *pb.NodeClass
	Resolution *pb.Resolution

	world       *world.World
	sizer       sizing.Sizer
	zones       map[string]map[string]string
	allocatable map[string]*pb.Resources
}

// Pool returns the pool with that name. For one that is gone, Pool.Pool is nil and sizes are the defaults.
func (s *Snapshot) Pool(name string) *Pool {
	if s.pools[name] == nil {
		s.pools[name] = newPool(s.World, s.World.PoolNamed(name))
	}
	return s.pools[name]
}

func newPool(w *world.World, pool *pb.Pool) *Pool {
	p := &Pool{Pool: pool, world: w, allocatable: map[string]*pb.Resources{}}
	if pool != nil {
		p.Class = w.NodeClassNamed(pool.GetNodeClass())
		p.Resolution = w.Resolutions[p.Class.GetUid()]
	}
	p.sizer = sizing.New(p.Class, p.Resolution.GetNetwork()).WithImages(p.Resolution.GetImages())
	p.zones = map[string]map[string]string{}
	for _, subnet := range p.Resolution.GetSubnets() {
		p.zones[subnet.GetZone()] = model.ZoneLabels(subnet.GetZone(), subnet.GetZoneId())
	}
	return p
}

// Allocatable is what a node of this type will offer: the estimate, corrected by a real node's figures.
// Figures above the estimate always count, as the next node corrects them. The result is shared.
func (p *Pool) Allocatable(t *pb.InstanceType) *pb.Resources {
	if p.allocatable[t.GetName()] == nil {
		r := p.sizer.Allocatable(t)
		measured := p.world.Measurements[world.MeasurementKey{NodeClassUID: p.Class.GetUid(), InstanceType: t.GetName()}]
		image := world.ImageFor(p.Resolution, t)
		current := !measured.GetLapsed() && (image == nil || measured.GetImageId() == "" || measured.GetImageId() == image.GetId())
		for name, amount := range model.Amounts(measured.GetAllocatable()) {
			// A missing device is a fault of that one node.
			if _, device := r.GetExtended()[name]; amount > model.Amount(r, name) || current && !device {
				model.SetAmount(r, name, amount)
			}
		}
		p.allocatable[t.GetName()] = r
	}
	return p.allocatable[t.GetName()]
}

// Largest is the most that a node of this type can count against a limit.
func (p *Pool) Largest(t *pb.InstanceType) *pb.Resources {
	r := p.sizer.Capacity(t)
	r.MemoryBytes = t.GetMemoryMib() << 20 // the estimate may be under the real figure
	return r
}

// EBSVolumes is how many volumes pods can attach to a node of this type, beside the class's own disks.
func (p *Pool) EBSVolumes(t *pb.InstanceType) int64 { return p.sizer.EBSVolumes(t) }

// Zones returns the zones in which the class has a subnet, sorted.
func (p *Pool) Zones() []string { return slices.Sorted(maps.Keys(p.zones)) }

// ZoneLabels returns the labels that the pool's nodes get from a zone. The result is shared.
func (p *Pool) ZoneLabels(zone string) map[string]string {
	if labels := p.zones[zone]; labels != nil {
		return labels
	}
	return model.ZoneLabels(zone, "")
}

// Predict returns the empty node that an instance will become.
func (p *Pool) Predict(id string, template *pb.Template, zone string, t *pb.InstanceType) *fit.Node {
	name, hostname := fit.Placeholder(id)
	return &fit.Node{
		Name: name, Labels: fit.Labels{p.ZoneLabels(zone), t.GetLabels(), template.GetLabels(), model.StewardLabels(), hostname},
		Taints: template.GetTaints(), Allocatable: p.Allocatable(t),
		AttachLimits: map[string]int64{model.DriverEBS: p.EBSVolumes(t)},
	}
}

// Boots reports whether the class has an image for an instance type.
func (p *Pool) Boots(t *pb.InstanceType) bool {
	images := p.Resolution.GetImages()
	// A launch template of the user's own brings its image with it.
	return len(images) == 0 || slices.ContainsFunc(images, func(image *pb.Image) bool {
		return model.MeetsAll(image.GetRequirements(), t.GetLabels())
	})
}

// Template returns what the pool's nodes of one capacity type have in common.
// Chosen holds values for the labels that the pool offers through its requirements.
func (p *Pool) Template(capacityType pb.CapacityType, chosen map[string]string) *pb.Template {
	labels := map[string]string{}
	maps.Copy(labels, p.GetLabels())
	maps.Copy(labels, chosen)
	labels[model.LabelPool], labels[model.LabelProvisioner] = p.GetName(), p.GetName()
	name := model.CapacityTypeName(capacityType)
	labels[model.LabelCapacityType], labels[model.LabelAWSCapacityType] = name, name
	if p.GetKind() == pb.PoolKind_POOL_KIND_NODE_POOL && p.GetNodeClass() != "" {
		labels[model.LabelNodeClass] = p.GetNodeClass()
	}
	digests := map[string]string{}
	maps.Copy(digests, p.GetDigests())
	maps.Copy(digests, p.Class.GetDigests())
	if digest := p.GetRequirementsDigest(); digest != "" {
		digests[model.DigestRequirements] = digest
		digests[model.DigestSecurityGroups] = model.SecurityGroupsDigest(p.Resolution.GetSecurityGroups())
	}
	return &pb.Template{
		Pool: p.GetName(), PoolUid: p.GetUid(), NodeClassUid: p.Class.GetUid(), NodeClassGeneration: p.Class.GetGeneration(),
		Labels: labels, Annotations: p.GetAnnotations(), Taints: p.GetTaints(), StartupTaints: p.GetStartupTaints(), Digests: digests,
	}
}

// LateDigests returns the digests for a node whose launch is not known. They hide no drift that it has already.
func LateDigests(w *world.World, poolName string, node *pb.Node) map[string]string {
	pool, digests := w.PoolNamed(poolName), map[string]string{}
	maps.Copy(digests, pool.GetDigests())
	maps.Copy(digests, w.NodeClassNamed(pool.GetNodeClass()).GetDigests())
	if OwedRequirements(pool, node) {
		digests[model.DigestRequirements] = pool.GetRequirementsDigest()
	}
	return digests
}

// OwedRequirements reports whether a node lacks the digest of its pool's requirements, and may have today's.
func OwedRequirements(pool *pb.Pool, node *pb.Node) bool {
	return pool.GetRequirementsDigest() != "" && node.GetDigests()[model.DigestRequirements] == "" &&
		model.RuledOut(node, pool.GetRequirements()) == nil
}

// Status says whether a pool can launch. With no Problems it is Ready.
type Status struct {
	Problems, Warnings []*pb.Problem
	// Pending says that its only problem will pass: its class is being resolved.
	Pending bool
	// Paused says that its only problem is its breaker's pause.
	Paused bool
}

// PoolStatus checks a pool together with its node class and the other pools.
func PoolStatus(w *world.World, pool *pb.Pool) Status {
	p := newPool(w, pool)
	status := Status{Problems: slices.Clone(pool.GetProblems()), Warnings: slices.Clone(pool.GetWarnings())}
	problem := func(field, message string) {
		status.Problems = append(status.Problems, &pb.Problem{Field: field, Message: message})
	}
	field := "spec.template.spec.nodeClassRef"
	if pool.GetKind() == pb.PoolKind_POOL_KIND_PROVISIONER {
		field = "spec.provider"
	}
	classProblems, pause := p.Class.GetProblems(), w.Breakers[pool.GetUid()].GetPause()
	resolved := p.Resolution != nil && p.Resolution.GetGeneration() == p.Class.GetGeneration()
	if len(classProblems) == 0 && resolved {
		classProblems = p.Resolution.GetProblems()
	}
	switch {
	case len(status.Problems) > 0:
	case pool.GetDeleting():
		problem("metadata.deletionTimestamp", "the pool is being deleted")
	case w.PoolNamed(pool.GetName()).GetUid() != pool.GetUid():
		problem("metadata.name", "a NodePool has the same name: rename or delete one of them")
	case p.Class == nil || p.Class.GetDeleting():
		problem(field, fmt.Sprintf("EC2NodeClass %q does not exist: create it, or name another", pool.GetNodeClass()))
	case len(classProblems) > 0 && pool.GetKind() == pb.PoolKind_POOL_KIND_PROVISIONER:
		status.Problems = append(status.Problems, classProblems...)
	case len(classProblems) > 0:
		problem(field, fmt.Sprintf("EC2NodeClass %q is not ready: %s", pool.GetNodeClass(), model.DescribeProblem(classProblems[0])))
	case !resolved:
		status.Pending = true
		problem(field, "waiting for the launcher to look up its subnets, security groups and images")
	case pause != nil:
		status.Paused = true
		problem("paused until "+pause.GetUntil().AsTime().Format("15:04")+" UTC", pause.GetReason())
	default:
		status.Warnings = append(status.Warnings, p.zoneWarnings()...)
	}
	return status
}

func (p *Pool) zoneWarnings() []*pb.Problem {
	field := "spec.template.spec.requirements"
	if p.GetKind() == pb.PoolKind_POOL_KIND_PROVISIONER {
		field = "spec.zones"
	}
	var warnings []*pb.Problem
	for _, r := range p.GetRequirements() {
		if r.GetKey() != model.LabelZone || r.GetOperator() != pb.Operator_OPERATOR_IN {
			continue
		}
		for _, zone := range r.GetValues() {
			if p.zones[zone] == nil {
				warnings = append(warnings, &pb.Problem{
					Field: field, Message: fmt.Sprintf("zone %s has no subnet, so it is not used: add one, or remove the zone", zone),
				})
			}
		}
	}
	return warnings
}
