package actors

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Controllers plays the controllers of pods.
type Controllers struct {
	// Successors counts the pods that they have made.
	Successors int
}

// Replace makes a pending successor for each of some pods that has a controller. They come in a shuffled order.
func (x *Controllers) Replace(c *Cluster, gone []*pb.Pod) {
	gone = slices.DeleteFunc(slices.Clone(gone), func(pod *pb.Pod) bool { return pod.GetOwner() == nil || model.Overhead(pod) })
	for _, i := range rand.New(rand.NewPCG(c.World.Sequence, 0)).Perm(len(gone)) {
		x.Successors++
		next := proto.CloneOf(gone[i])
		next.Uid, next.NodeName, next.Unschedulable, next.Phase = fmt.Sprintf("successor-%06d", x.Successors), "", true, pb.Phase_PHASE_PENDING
		c.PutPod(next)
	}
}
