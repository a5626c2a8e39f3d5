// The launcher publishes what EC2 offers, launches what the scheduler requests and terminates what is retired.
package main

import (
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/launcher"
)

func main() { service.Main(launcher.Definition()) }
