package bill

import (
	"cmp"
	"maps"
	"slices"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Rates knows what each account costs an hour. The accounts add up to the prices of the world's instances.
// It holds nothing for an object that is gone.
type Rates struct {
	label     string
	byAccount map[Account]int64

	instances      map[string]*instance // by ID
	instanceOfPod  map[string]string    // by UID
	instanceOfNode map[string]string    // by UID
	namespaces     namespaceLabels

	// shifted, if set, is told of each change to an account's rate, before it is made.
	shifted func(instanceID string, account Account, by int64)
}

// instance is how one instance's price is shared now.
type instance struct {
	nodeUID string
	// pricedBy is the type whose list has its price, or "" if any type's could change the price.
	pricedBy string
	idle     Line
	pods     map[string]*podShare // by UID
	// pass counts the times that it was shared. A pod that the latest pass did not meet has gone.
	pass int
}

type podShare struct {
	Line
	// These are what the account was worked out from.
	pod            *pb.Pod
	namespaceLabel string
	pass           int
}

// NewRates shares a world's instances. Accounts carry the value of one label, unless that is "".
func NewRates(w *world.World, label string) *Rates {
	r := &Rates{
		label: label, byAccount: map[Account]int64{}, namespaces: newNamespaceLabels(w, label),
		instances: map[string]*instance{}, instanceOfPod: map[string]string{}, instanceOfNode: map[string]string{},
	}
	for id := range w.Instances {
		r.reshare(w, id)
	}
	return r
}

// Lines returns what each account costs an hour, in no order.
func (r *Rates) Lines() []Line {
	lines := make([]Line, 0, len(r.byAccount))
	for account, micros := range r.byAccount {
		lines = append(lines, Line{account, micros})
	}
	return lines
}

// Observe takes what the world's latest Apply changed.
func (r *Rates) Observe(w *world.World, changes []world.Change) {
	var touched, types []string
	for _, change := range changes {
		switch change.Kind {
		case world.KindPod:
			touched = append(touched, r.instanceOfPod[change.Key], w.NodeNamed(w.Pods[change.Key].GetPod().GetNodeName()).GetInstanceId())
		case world.KindNode:
			touched = append(touched, r.instanceOfNode[change.Key], w.Nodes[change.Key].GetInstanceId())
		case world.KindInstance:
			touched = append(touched, change.Key)
		case world.KindType:
			types = append(types, change.Key)
		case world.KindNamespace:
			if name := r.namespaces.observe(w, change.Key); name != "" && r.charges(name) {
				touched = slices.AppendSeq(touched, maps.Keys(r.instances))
			}
		}
	}
	if len(types) > 0 {
		slices.Sort(types)
		for id, in := range r.instances {
			if _, changed := slices.BinarySearch(types, in.pricedBy); changed || in.pricedBy == "" {
				touched = append(touched, id)
			}
		}
	}
	slices.Sort(touched)
	for _, id := range slices.Compact(touched) {
		r.reshare(w, id)
	}
}

func (r *Rates) charges(namespace string) bool {
	for account := range r.byAccount {
		if account.Namespace == namespace {
			return true
		}
	}
	return false
}

// hourlyPrice returns what an instance costs. EC2 charges nothing for one that is shutting down or stopped.
func hourlyPrice(w *world.World, state *pb.InstanceState) int64 {
	if state == nil || state.GetInstance().GetStopping() {
		return 0
	}
	return max(snapshot.InstancePrice(w, state), 0)
}

// reshare brings one instance's shares up to date, or takes them away if it has ended.
func (r *Rates) reshare(w *world.World, id string) {
	state, in := w.Instances[id], r.instances[id]
	if in == nil && state == nil {
		return
	}
	if in == nil {
		in = &instance{pods: map[string]*podShare{}}
		r.instances[id] = in
	}
	in.pass++
	forget(r.instanceOfNode, in.nodeUID, id)
	left := hourlyPrice(w, state)
	if node := w.NodeOf(id); node != nil && state != nil {
		in.nodeUID, r.instanceOfNode[node.GetUid()] = node.GetUid(), id
		left = r.chargePods(w, state, w.NodeInfo(node.GetName()), left)
	}
	var gone []string
	for uid, share := range in.pods {
		if share.pass != in.pass {
			gone = append(gone, uid)
		}
	}
	slices.Sort(gone) // so that shifted is told in the same order every time
	for _, uid := range gone {
		r.set(id, &in.pods[uid].Line, Line{})
		delete(in.pods, uid)
		forget(r.instanceOfPod, uid, id)
	}
	r.set(id, &in.idle, Line{Account{Part: Idle, Pool: state.GetInstance().GetPool()}, left})

	offering := state.GetInstance().GetOffering()
	switch {
	case state == nil:
		delete(r.instances, id)
	case snapshot.Price(w, offering) > 0:
		in.pricedBy = offering.GetInstanceType()
	default:
		in.pricedBy = ""
	}
}

// chargePods gives each pod on a node its share of the price, and returns what is left.
func (r *Rates) chargePods(w *world.World, state *pb.InstanceState, info *world.NodeInfo, price int64) int64 {
	id, pool := state.GetInstance().GetId(), state.GetInstance().GetPool()
	in, split := r.instances[id], newSplitter(price, info, w.Types[state.GetInstance().GetOffering().GetInstanceType()])
	for _, bound := range info.Pods {
		pod := bound.Pod
		share := in.pods[pod.GetUid()]
		if share == nil {
			share = &podShare{}
			in.pods[pod.GetUid()], r.instanceOfPod[pod.GetUid()] = share, id
		}
		account, namespaceLabel := share.Account, r.namespaces.byName[pod.GetNamespace()].value
		if share.pod != pod || share.namespaceLabel != namespaceLabel || account.Pool != pool {
			account = r.accountOf(pod, pool, namespaceLabel)
		}
		// Only requests so absurd that their sum overflows could come to more than the price.
		micros := min(max(split.share(bound.Spec.GetRequests()), 0), price)
		price -= micros
		share.pod, share.namespaceLabel, share.pass = pod, namespaceLabel, in.pass
		r.set(id, &share.Line, Line{account, micros})
	}
	return price
}

func (r *Rates) accountOf(pod *pb.Pod, pool, namespaceLabel string) Account {
	account := Account{Part: Pods, Pool: pool, Namespace: pod.GetNamespace(), Workload: kindAndName(pod)}
	if model.Overhead(pod) {
		account.Part = DaemonSets
	}
	if r.label != "" {
		account.Label = cmp.Or(pod.GetLabels()[r.label], namespaceLabel)
	}
	return account
}

// set replaces one share of an instance.
func (r *Rates) set(instanceID string, share *Line, to Line) {
	if share.Account == to.Account {
		r.shift(instanceID, to.Account, to.Micros-share.Micros)
	} else {
		r.shift(instanceID, share.Account, -share.Micros)
		r.shift(instanceID, to.Account, to.Micros)
	}
	*share = to
}

func (r *Rates) shift(instanceID string, account Account, by int64) {
	if by == 0 {
		return
	}
	if r.shifted != nil {
		r.shifted(instanceID, account, by)
	}
	r.byAccount[account] += by
	if r.byAccount[account] == 0 {
		delete(r.byAccount, account)
	}
}

// forget removes an object from an index, unless another instance has taken it over since.
func forget(index map[string]string, uid, instanceID string) {
	if index[uid] == instanceID {
		delete(index, uid)
	}
}
