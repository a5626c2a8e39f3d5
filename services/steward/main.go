// Command joiner-steward admits new nodes, places planned pods, drains retired nodes, and writes Events and status.
package main

import (
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/steward"
)

func main() { service.Main(steward.Definition()) }
