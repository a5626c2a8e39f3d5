// Command joiner-scheduler packs pending pods, and chooses nodes to retire.
package main

import (
	"joiner.sh/joiner/internal/scheduler"
	"joiner.sh/joiner/internal/service"
)

func main() { service.Main(scheduler.Definition()) }
