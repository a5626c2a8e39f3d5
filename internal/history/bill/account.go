// Package bill shares what Joiner's instances cost among the pods on them, with no I/O.
//
// Rates follows a world, and knows what each Account costs an hour now. A Meter adds the rates up over time, and
// hands out the money as Periods. Sum groups periods into a Report, by namespace, workload, label or pool.
// Causes follows a world too, and says which changes moved the hourly cost. Encode and Decode are the stored form of a period.
//
// Rates, Meter and Causes start from a world, and then take what each Apply changed. Their work for one message is
// in proportion to the pods of the nodes that it touched. Money is in millionths of a dollar, as in the log.
package bill

import (
	"cmp"
	"strings"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Part is one of the three things that a node's price pays for. Stored hours hold these words.
type Part string

// The parts of a node's price.
const (
	Pods       Part = "pods"
	DaemonSets Part = "daemonsets" // and static pods
	Idle       Part = "idle"       // room that no pod requests, and all of a node that has not registered
)

// Account is who a share of the bill is charged to. For idle room, only the part and the pool are set.
type Account struct {
	Part      Part   `json:"part"`
	Pool      string `json:"pool,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Workload is KIND/NAME, such as Deployment/web.
	Workload string `json:"workload,omitempty"`
	// Label is the value of the one label that was asked for.
	Label string `json:"label,omitempty"`
}

// These stand where there is no name. No object or label value in Kubernetes has brackets.
const (
	nameIdle    = "(idle)"
	nameNone    = "(none)"
	nameNotKept = "(not kept)"
	// NameOther stands for the smallest accounts together, where there are too many to list.
	NameOther = "(other)"
)

func (a Account) compare(b Account) int {
	return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Label, b.Label))
}

// kindAndName returns KIND/NAME. The kubelet ends a static pod's name with its node's, which would make each a workload of its own.
func kindAndName(pod *pb.Pod) string {
	of := model.Workload(pod)
	if of.Kind == "Node" {
		return "Pod/" + strings.TrimSuffix(pod.GetName(), "-"+pod.GetNodeName())
	}
	return of.Kind + "/" + of.Name
}

// Line is an account's money: what it costs an hour, or what it has cost in a period.
type Line struct {
	Account
	Micros int64 `json:"micros"`
}
