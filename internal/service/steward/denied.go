package steward

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A node is given up on only after this many failed admissions. Time alone is not enough: a steward that was down may first see it past its deadline.
const leastDenials = 5

// denied reports whether the API server answered a call with a refusal, as from RBAC, an admission policy or a webhook that is down.
func denied(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return false
	}
	code := answer.Status().Code
	return code >= http.StatusBadRequest && code <= http.StatusInternalServerError &&
		code != http.StatusNotFound && code != http.StatusConflict && code != http.StatusTooManyRequests
}

// noteDenial records that the API server denied a write to a node. The first denial in a row gets a Warning Event.
func (c *Core) noteDenial(action Action, tried *attempt, err error, now time.Time) {
	var node *pb.Node
	switch a := action.(type) {
	case Admit:
		node = a.Node
	case Reserve:
		node = a.Node
	case Release:
		node = a.Node
	case Inspect:
		node = a.Node
	case Remove:
		node = a.Node
	case Surge:
		c.noteSurgeDenial(a.PodOnNode, tried, err, now)
	case Rejoin:
		c.noteSurgeDenial(a.PodOnNode, tried, err, now)
	}
	if node == nil || !denied(err) {
		return
	}
	verb, first := action.task().verb, tried.denial == ""
	tried.denial = truncate(fmt.Sprintf("the API server denied Joiner's write to %s the node: %s", verb, err), maxMessage)
	if first {
		c.narrator.tell(Notice{About: aboutNode(node), Warning: true, Reason: reasonWriteDenied, Message: tried.denial, At: now}, verb)
	}
}

// timeOutAdmission ends the boot of a node that the steward is not allowed to admit, so that it is given back.
func (p *pass) timeOutAdmission(m world.Machine) {
	node := m.Node
	tried := p.attempts[nodeTask("admit", node).key]
	if m.State.GetOpened() || tried == nil || tried.denial == "" || tried.failures < leastDenials ||
		!p.reached(registeredAt(m).Add(p.settings.InitializationTimeout)) {
		return
	}
	b := &boot{machine: m, node: node}
	for _, state := range p.w.Bindable(m.State.GetPlannedId()) {
		b.waiting = append(b.waiting, obstacle{PodOnNode{Pod: state.GetPod(), Node: node}, tried.denial})
	}
	p.publish(&pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: p.opening(b, tried.denial, p.settings.InitializationTimeout)}})
}
