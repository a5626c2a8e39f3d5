package model

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxTags is how many tags a node class may have: EC2 takes 50, and Joiner sets five.
const MaxTags = 45

// TagFault returns why a node class cannot have a tag, or "".
func TagFault(key, value string) string {
	switch {
	case key == "" || utf8.RuneCountInString(key) > 127 || utf8.RuneCountInString(value) > 256:
		return "EC2 takes keys of 1 to 127 characters, and values of up to 256"
	case strings.HasPrefix(strings.ToLower(key), "aws:"), strings.HasPrefix(key, "joiner.sh/"), strings.HasPrefix(key, TagPrefixKubernetes),
		slices.Contains([]string{LabelPool, LabelNodeClass, "karpenter.sh/nodeclaim", "eks:eks-cluster-name"}, key):
		return "says who owns an instance, so a class cannot set it: remove it"
	}
	return ""
}
