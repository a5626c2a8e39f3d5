package bill

import "joiner.sh/joiner/internal/world"

// namespaceLabels follows one label of the namespaces. A pod that lacks the label takes its namespace's.
type namespaceLabels struct {
	label string
	// These hold only the namespaces that have the label.
	byName map[string]namespaceLabel
	names  map[string]string // by UID
}

type namespaceLabel struct{ uid, value string }

func newNamespaceLabels(w *world.World, label string) namespaceLabels {
	n := namespaceLabels{label: label, byName: map[string]namespaceLabel{}, names: map[string]string{}}
	for _, namespace := range world.Sorted(w.Namespaces) {
		n.observe(w, namespace.GetUid())
	}
	return n
}

// observe takes a namespace that was updated or deleted. It returns its name if the label's value changed, or else "".
func (n namespaceLabels) observe(w *world.World, uid string) string {
	name, value := n.names[uid], w.Namespaces[uid].GetLabels()[n.label]
	if value != "" {
		name = w.Namespaces[uid].GetName()
	}
	before := n.byName[name]
	delete(n.names, uid)
	switch {
	case value != "":
		n.names[uid], n.byName[name] = name, namespaceLabel{uid, value}
	case before.uid == uid: // A sync deletes a namespace after it has listed a later one of the same name.
		delete(n.byName, name)
	}
	if n.byName[name].value == before.value {
		return ""
	}
	return name
}
