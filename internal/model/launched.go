package model

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// These two of a node's digests say what it was launched under. Unlike the others, a change of them is no drift.
// They tell a pool that has changed from a node that something else has changed, as it would change a replacement too.
const (
	DigestRequirements   = "requirements"
	DigestSecurityGroups = "securityGroups"
)

// RequirementsDigest returns a short hash of each requirement, with dots between. It is never empty.
func RequirementsDigest(requirements []*pb.Requirement) string {
	hashes := []string{"v1"}
	for _, r := range requirements {
		hashes = append(hashes, hashRequirement(r))
	}
	return strings.Join(hashes, ".")
}

// LaunchedUnder reports whether a node's pool had this very requirement when the node got its digests.
func LaunchedUnder(node *pb.Node, r *pb.Requirement) bool {
	return strings.Contains(node.GetDigests()[DigestRequirements], "."+hashRequirement(r))
}

// SecurityGroupsDigest returns the digest of the groups that a node class selects.
func SecurityGroupsDigest(groups []*pb.SecurityGroup) string {
	var ids []string
	for _, group := range groups {
		ids = append(ids, group.GetId())
	}
	return hashSet("", ids)
}

// RuledOut returns a requirement that one of a node's labels breaks by its value, or nil.
func RuledOut(node *pb.Node, requirements []*pb.Requirement) *pb.Requirement {
	for _, r := range requirements {
		if value, present := node.GetLabels()[r.GetKey()]; present && !Meets(r, value, true) && !LaunchedUnder(node, r) {
			return r
		}
	}
	return nil
}

func hashRequirement(r *pb.Requirement) string {
	return hashSet(fmt.Sprintf("%s %d", r.GetKey(), r.GetOperator()), r.GetValues())
}

// Nodes keep these hashes across releases, so what is hashed must never change.
func hashSet(name string, values []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", name, slices.Compact(slices.Sorted(slices.Values(values)))))
	return hex.EncodeToString(sum[:4])
}

// ChangedDigest returns the first field that has a digest on both sides, and not the same, or "".
func ChangedDigest(then, now map[string]string) (first string) {
	for field, digest := range now {
		old, known := then[field]
		if known && old != digest && (first == "" || field < first) {
			first = field
		}
	}
	return first
}
