package promises

import (
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/model"
)

type instance struct {
	id string
	// pool and launchedAt are set only for Joiner's own.
	pool                string
	launchedAt, endedAt time.Time
	// node is the latest version of its Node, even once that has gone.
	node *corev1.Node
	// initialized says that its node was fit for pods at some time, and served that it had one other than a daemon.
	initialized, served bool
	// registered says that it had a Node before it began to shut down.
	registered, terminated bool
	// excused says that its end is not Joiner's choice, and forced that its terminationGracePeriod is running out.
	excused, forced bool
	// urgent says that its drain keeps no pace.
	urgent bool
	// Its node is unready, or last stopped being so at recoveredAt.
	unready     bool
	recoveredAt time.Time
	// heededAt is when its node was first tainted after AWS's warning at interruptedAt.
	interruptedAt, heededAt time.Time
	// warned says that Joiner has written a Warning Event on its node.
	warned bool
	// displaced is how many pods were on the node each time that Joiner tainted it.
	displaced []displacement
}

// A displacement is the start of a move, which may buy a node for each pod.
type displacement struct {
	at   time.Time
	pods int
}

func (in *instance) ended() bool { return !in.endedAt.IsZero() }

func (j *Judge) instance(id string) *instance {
	if j.byID[id] == nil {
		j.byID[id] = &instance{id: id}
		j.instances = append(j.instances, j.byID[id])
	}
	return j.byID[id]
}

// Launched takes an instance that Joiner bought for a pool. Other instances are known from their Nodes.
func (j *Judge) Launched(now time.Time, id, pool string) {
	in := j.instance(id)
	in.pool, in.launchedAt = pool, now
}

// Ended takes the end of an instance that Joiner did not terminate. After Terminated it does nothing.
func (j *Judge) Ended(now time.Time, id string) {
	if in := j.instance(id); !in.ended() {
		j.end(now, in, false)
	}
}

// Excuse says that from now on the loss of an instance and its pods is not Joiner's own choice: AWS is taking it,
// or a user has deleted its Node, NodeClaim or pool.
func (j *Judge) Excuse(id string) { j.instance(id).excused = true }

// Force says that a terminationGracePeriod now overrides the PodDisruptionBudgets of an instance's pods.
// That is no excuse for losing a volume, since Joiner chose to start the drain.
func (j *Judge) Force(id string) { j.instance(id).forced = true }

// Hasten says that an instance's drain need keep no pace: AWS has scheduled maintenance for it, or it has been unhealthy.
// Its pods' PodDisruptionBudgets still hold.
func (j *Judge) Hasten(id string) { j.instance(id).urgent = true }

// overridesBudgets reports whether promise 6 exempts what an act does to the instance's pods.
func (in *instance) overridesBudgets(act Act) bool {
	return in.excused || in.forced || in.unready || in.recoveredAt.After(act.Knew)
}

// end returns the pods that were serving on the instance.
func (j *Judge) end(now time.Time, in *instance, byChoice bool) []*pod {
	lost := where(j.pods, func(p *pod) bool { return p.host == in && p.serving() })
	for _, p := range lost {
		p.stopServing(now, byChoice)
	}
	in.endedAt = now
	return lost
}

func (j *Judge) sawNode(now time.Time, node *corev1.Node) {
	in := j.instance(path.Base(node.Spec.ProviderID))
	if disrupted(node) && !disrupted(in.node) {
		pods := where(j.pods, func(p *pod) bool { return p.host == in && !p.gone && !p.daemon() })
		in.displaced = append(in.displaced, displacement{now, len(pods)})
		if !in.interruptedAt.IsZero() && in.heededAt.IsZero() {
			in.heededAt = now
		}
	}
	unready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
	if in.unready && !unready {
		in.recoveredAt = now
	}
	in.unready, in.registered = unready, in.registered || !in.ended()
	in.node, j.byNode[node.Name] = node, in
	in.initialized = in.initialized || node.Labels[model.LabelInitialized] != ""
}

func disrupted(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == model.TaintDisrupted })
}
