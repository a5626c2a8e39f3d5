// Command metrics serves Prometheus series for the cluster's pods, nodes and pools.
package main

import (
	"joiner.sh/joiner/internal/metrics"
	"joiner.sh/joiner/internal/service"
)

func main() { service.Main(metrics.Definition()) }
