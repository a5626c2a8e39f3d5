// The watcher publishes what Kubernetes says.
package main

import (
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/watcher"
)

func main() { service.Main(watcher.Definition()) }
