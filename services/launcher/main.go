// The launcher publishes what EC2 offers, launches what the scheduler requests and terminates what is retired.
package main

import (
	"joiner.sh/joiner/internal/launcher"
	"joiner.sh/joiner/internal/service"
)

func main() { service.Main(launcher.Definition()) }
