package model

import (
	"fmt"
	"strconv"
	"strings"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// DescribeRequirement words a requirement as kubectl's selectors do, with long lists cut short.
func DescribeRequirement(r *pb.Requirement) string {
	if r.GetInvalid() != "" {
		return r.GetKey() + " (" + r.GetInvalid() + ")"
	}
	values := r.GetValues()
	if len(values) > 4 {
		values = append(values[:3:3], fmt.Sprintf("and %d more", len(values)-3))
	}
	key, list := r.GetKey(), strings.Join(values, ", ")
	switch r.GetOperator() {
	case pb.Operator_OPERATOR_IN:
		if len(values) == 1 {
			return key + "=" + list
		}
		return key + " in (" + list + ")"
	case pb.Operator_OPERATOR_NOT_IN:
		return key + " notin (" + list + ")"
	case pb.Operator_OPERATOR_EXISTS:
		return key
	case pb.Operator_OPERATOR_DOES_NOT_EXIST:
		return "!" + key
	case pb.Operator_OPERATOR_GT:
		return key + ">" + list
	case pb.Operator_OPERATOR_LT:
		return key + "<" + list
	case pb.Operator_OPERATOR_GTE:
		return key + ">=" + list
	case pb.Operator_OPERATOR_LTE:
		return key + "<=" + list
	default:
		return key + " with an unknown operator"
	}
}

// DescribeTerm words a node selector term.
func DescribeTerm(term *pb.NodeTerm) string {
	var parts []string
	for _, requirements := range [][]*pb.Requirement{term.GetLabels(), term.GetFields()} {
		for _, r := range requirements {
			parts = append(parts, DescribeRequirement(r))
		}
	}
	if len(parts) == 0 {
		return "an empty term"
	}
	return strings.Join(parts, " and ")
}

// DescribeTaint words a taint as kubectl does.
func DescribeTaint(t *pb.Taint) string {
	effects := map[pb.Effect]string{
		pb.Effect_EFFECT_NO_SCHEDULE:        "NoSchedule",
		pb.Effect_EFFECT_PREFER_NO_SCHEDULE: "PreferNoSchedule",
		pb.Effect_EFFECT_NO_EXECUTE:         "NoExecute",
	}
	return strings.TrimSuffix(t.GetKey()+"="+t.GetValue(), "=") + ":" + effects[t.GetEffect()]
}

// DescribeProblem words a problem, after the field that it is about.
func DescribeProblem(p *pb.Problem) string {
	if p.GetField() == "" {
		return p.GetMessage()
	}
	return p.GetField() + ": " + p.GetMessage()
}

// DescribeAmount words an amount of a resource: "1.5 CPUs", "2Gi of memory", "8 GPUs".
func DescribeAmount(name string, amount int64) string {
	switch {
	case name == CPU:
		return plural(decimal(amount, 3, 0), "CPU")
	case name == NvidiaGPU:
		return Count(amount, "GPU")
	case name == Pods:
		return Count(amount, "pod slot")
	case name == LimitNodes:
		return Count(amount, "node")
	case name == Memory || name == EphemeralStorage || strings.HasPrefix(name, "hugepages-"):
		return describeBytes(amount) + " of " + name
	default:
		return fmt.Sprintf("%d %s", amount, name)
	}
}

// Count words a number of things whose plural ends in s.
func Count[N int | int32 | int64](n N, noun string) string {
	return plural(strconv.FormatInt(int64(n), 10), noun)
}

// Dollars words a price in micro-dollars: "$0.096".
func Dollars(micros int64) string { return "$" + decimal(micros, 6, 2) }

func plural(number, noun string) string {
	if number == "1" {
		return "1 " + noun
	}
	return number + " " + noun + "s"
}

// decimal words n divided by 10 to the power of places, with at least keep decimals.
func decimal(n int64, places, keep int) string {
	digits := fmt.Sprintf("%0*d", places+1, n)
	whole, fraction := digits[:len(digits)-places], digits[len(digits)-places:]
	return strings.TrimSuffix(whole+"."+fraction[:keep]+strings.TrimRight(fraction[keep:], "0"), ".")
}

func describeBytes(n int64) string {
	switch {
	case n%(1<<30) == 0:
		return fmt.Sprintf("%dGi", n>>30)
	case n >= 1<<20:
		return fmt.Sprintf("%dMi", (n-1)>>20+1)
	default:
		return Count(n, "byte")
	}
}
