// Package crds embeds the CustomResourceDefinitions that are generated from internal/kube/apis.
package crds

import "embed"

// FS holds one YAML file for each definition.
//
//go:embed *.yaml
var FS embed.FS
