package model

import pb "joiner.sh/joiner/proto/joiner/v1"

// Dead reports whether a node is not Ready, and its conditions say since when.
func Dead(node *pb.Node) bool { return !node.GetReady() && node.GetAilment() != nil }
