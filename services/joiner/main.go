// Command joiner is Joiner's command line.
package main

import (
	"os"

	"joiner.sh/joiner/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
