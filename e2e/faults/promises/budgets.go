package promises

import (
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A budget is a PodDisruptionBudget, with each number of Ready pods that it has asked for.
type budget struct {
	namespace, name string
	selector        labels.Selector
	demands         []demand
}

type demand struct {
	since time.Time
	pods  int
}

func (j *Judge) sawBudget(now time.Time, object *policyv1.PodDisruptionBudget, exists bool) {
	at := slices.IndexFunc(j.budgets, func(b *budget) bool { return b.namespace == object.Namespace && b.name == object.Name })
	if at < 0 {
		// Before it existed, it asked for nothing.
		at, j.budgets = len(j.budgets), append(j.budgets, &budget{namespace: object.Namespace, name: object.Name, demands: []demand{{}}})
	}
	b, pods := j.budgets[at], int(object.Status.DesiredHealthy)
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil || !exists {
		selector, pods = labels.Nothing(), 0
	}
	if b.selector = selector; pods != b.demands[len(b.demands)-1].pods {
		b.demands = append(b.demands, demand{now, pods})
	}
}

func (b *budget) covers(p *pod) bool {
	return p.Namespace == b.namespace && b.selector.Matches(labels.Set(p.Labels))
}

// least returns the fewest Ready pods that the budget has asked for since a time.
func (b *budget) least(since time.Time) int {
	least := b.demands[len(b.demands)-1].pods
	for _, d := range slices.Backward(b.demands) {
		if least = min(least, d.pods); !d.since.After(since) {
			break
		}
	}
	return least
}

// checkBudgets checks promise 6 once Joiner's own choice has taken some Ready pods.
func (j *Judge) checkBudgets(act Act, taken []*pod, did string) (found []Breach) {
	for _, b := range j.budgets {
		if !slices.ContainsFunc(taken, b.covers) {
			continue
		}
		j.judged[BelowBudget] = true
		// A loss that Joiner could not know of yet is not counted. It always knows of those that it chose.
		left := where(j.pods, func(p *pod) bool {
			return (p.serving() || !p.takenByChoice && p.lostAt.After(act.Knew)) && b.covers(p)
		})
		if needed := b.least(act.Knew); len(left) < needed {
			found = append(found, breach(BelowBudget, "Joiner %s, which left %d Ready pods where PodDisruptionBudget %s needs %d", did, len(left), b.name, needed))
		}
	}
	return found
}
