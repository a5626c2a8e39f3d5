package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A narrator prints the demo's own lines between those of the log, which another goroutine reads.
type narrator struct {
	mu    sync.Mutex
	out   io.Writer
	start time.Time
	world *world.World // for names; only entry uses it
}

func (n *narrator) print(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprintf(n.out, format+"\n", args...)
}

func (n *narrator) act(format string, args ...any)     { n.print("\n== "+format, args...) }
func (n *narrator) say(format string, args ...any)     { n.print("   "+format, args...) }
func (n *narrator) checked(format string, args ...any) { n.print(" ✓ "+format, args...) }

func (n *narrator) entry(entry pb.Entry) {
	n.world.Apply(entry)
	if line := story.Line(n.world, entry); line != "" {
		n.print("%7.1fs  %-9s  %s", entry.Time.Sub(n.start).Seconds(), entry.Publisher, line)
	}
}
