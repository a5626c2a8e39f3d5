package world

// Kind names one of the world's collections.
type Kind string

// The kinds of thing that change. Sync state in checkpoints holds these names.
const (
	KindPod          Kind = "pod"
	KindNode         Kind = "node"
	KindPool         Kind = "pool"
	KindNodeClass    Kind = "nodeclass"
	KindDaemonSet    Kind = "daemonset"
	KindNamespace    Kind = "namespace"
	KindClaim        Kind = "claim"
	KindVolume       Kind = "volume"
	KindStorageClass Kind = "storageclass"
	KindAttachLimits Kind = "attachlimits"
	KindPodBudget    Kind = "podbudget"
	KindNodeClaim    Kind = "nodeclaim"
	KindType         Kind = "type"
	KindResolution   Kind = "resolution"
	KindInstance     Kind = "instance"
	KindLaunch       Kind = "launch"
	KindBoot         Kind = "boot"
	KindMark         Kind = "mark" // with no key
	KindClass        Kind = "class"
	KindBreaker      Kind = "breaker"
	KindClassBreaker Kind = "classbreaker" // by pool UID
	KindMove         Kind = "move"
	KindShadow       Kind = "shadow" // with no key
	KindSource       Kind = "source" // a sync finished, or was lost
)

// Change says that one entry of a collection was added, changed or removed.
// Look the key up to see which.
type Change struct {
	Kind Kind
	Key  string
}

func (w *World) changed(kind Kind, key string) {
	w.changes = append(w.changes, Change{kind, key})
}
