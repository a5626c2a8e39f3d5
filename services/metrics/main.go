// Command metrics serves Prometheus series for the cluster's pods, nodes and pools.
package main

import (
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/metrics"
)

func main() { service.Main(metrics.Definition()) }
