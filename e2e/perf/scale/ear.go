package main

import (
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ear hears what the scheduler publishes. It is a plain subscription, as a second reader of the whole log would take the scheduler's CPU.
type ear struct {
	conn *nats.Conn

	mu    sync.Mutex
	sums  sums
	round *pb.Round
	// planned holds the round that first gave each pod a node, by UID, and launches the launch that it asked for.
	planned map[string]decision
}

type sums struct{ moves, pods, largestMessage int }

func listen(url string) (*ear, error) {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return nil, err
	}
	e := &ear{conn: conn, planned: map[string]decision{}}
	_, err = conn.Subscribe("joiner."+clusterName+".scheduler.>", e.hear)
	return e, errors.Join(err, conn.Flush())
}

func (e *ear) hear(message *nats.Msg) {
	var batch pb.Batch
	_ = proto.Unmarshal(message.Data, &batch) // Whoever waits for its events then fails.
	e.weigh(message)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, event := range batch.GetEvents() {
		launch, nodes := event.GetLaunchRequested(), []*pb.PlannedNode{event.GetPodAssigned()}
		switch {
		case event.GetRoundDecided() != nil:
			e.round = event.GetRoundDecided()
		case event.GetMovePlanned() != nil:
			e.sums.moves++
		case launch != nil && launch.GetMoveId() == "":
			nodes = launch.GetNodes()
		}
		for _, node := range nodes {
			for _, uid := range node.GetPodUids() {
				if e.planned[uid].round == nil {
					e.planned[uid] = decision{e.round, launch.GetId(), time.Now()}
					e.sums.pods++
				}
			}
		}
	}
}

func (e *ear) weigh(message *nats.Msg) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sums.largestMessage = max(e.sums.largestMessage, message.Size())
}

func (e *ear) heard() sums {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.sums
}

type decision struct {
	round    *pb.Round
	launchID string
	at       time.Time // when it was heard
}

// decision returns no round for a pod that has no node yet.
func (e *ear) decision(uid string) decision {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.planned[uid]
}
