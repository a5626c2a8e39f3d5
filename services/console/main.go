// Command console serves a read-only web view of the log.
package main

import (
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/console"
)

func main() { service.Main(console.Definition()) }
