// Command joiner-scheduler packs pending pods, and chooses nodes to retire.
package main

import (
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/scheduler"
)

func main() { service.Main(scheduler.Definition()) }
