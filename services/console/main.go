// Command console serves a read-only web view of the log.
package main

import (
	"joiner.sh/joiner/internal/console"
	"joiner.sh/joiner/internal/service"
)

func main() { service.Main(console.Definition()) }
