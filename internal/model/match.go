package model

import (
	"slices"
	"strconv"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Meets reports whether a label's value, or its absence, meets r.
func Meets(r *pb.Requirement, value string, present bool) bool {
	switch r.GetOperator() {
	case pb.Operator_OPERATOR_IN:
		return present && slices.Contains(r.GetValues(), value)
	case pb.Operator_OPERATOR_NOT_IN:
		return !present || !slices.Contains(r.GetValues(), value)
	case pb.Operator_OPERATOR_EXISTS:
		return present
	case pb.Operator_OPERATOR_DOES_NOT_EXIST:
		return !present
	default:
		return present && len(r.GetValues()) == 1 && Compares(r.GetOperator(), value, r.GetValues()[0])
	}
}

// Compares applies a numeric operator. Text that is not an integer meets none.
func Compares(op pb.Operator, value, bound string) bool {
	v, errV := strconv.ParseInt(value, 10, 64)
	b, errB := strconv.ParseInt(bound, 10, 64)
	if errV != nil || errB != nil {
		return false
	}
	switch op {
	case pb.Operator_OPERATOR_GT:
		return v > b
	case pb.Operator_OPERATOR_LT:
		return v < b
	case pb.Operator_OPERATOR_GTE:
		return v >= b
	case pb.Operator_OPERATOR_LTE:
		return v <= b
	default:
		return false
	}
}

// MeetsAll reports whether labels meet every requirement.
func MeetsAll(requirements []*pb.Requirement, labels map[string]string) bool {
	for _, r := range requirements {
		if value, present := labels[r.GetKey()]; !Meets(r, value, present) {
			return false
		}
	}
	return true
}

// Selects reports whether s matches labels. An absent selector matches nothing.
func Selects(s *pb.Selector, labels map[string]string) bool {
	return s != nil && MeetsAll(s.GetRequirements(), labels)
}

// RequirementsKey is equal for equal lists of requirements, and for no others.
func RequirementsKey(requirements ...*pb.Requirement) string {
	var key []byte
	text := func(s string) { key = append(append(strconv.AppendInt(key, int64(len(s)), 10), ':'), s...) }
	for _, r := range requirements {
		text(r.GetKey())
		key = append(strconv.AppendInt(key, int64(r.GetOperator()), 10), ' ')
		for _, value := range r.GetValues() {
			text(value)
		}
		key = append(key, ';')
	}
	return string(key)
}
