package model

import "runtime/debug"

// Version is set by the linker in builds that make runs.
var Version string

// Build names this build, in --version, heartbeats and rounds.
func Build() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
