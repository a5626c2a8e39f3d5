package manifest

import (
	"bytes"
	"maps"
	"strings"
)

// unread names the fields of an object that no decision reads. A nil entry stands for the whole field.
//
// They are four fifths of a pod as kubectl prints it, and parsing YAML is most of the time that reading a dump takes.
// So their lines are dropped first. Fields that are not named are kept, so one that translate starts to read is there.
type unread map[string]unread

// without returns the named fields, and adds those that have unread parts.
func without(names string, parts unread) unread {
	all := unread{}
	for name := range strings.FieldsSeq(names) {
		all[name] = nil
	}
	maps.Copy(all, parts)
	return all
}

var (
	unreadMetadata = without("managedFields resourceVersion generateName uid", unread{
		"annotations":     without("kubectl.kubernetes.io/last-applied-configuration", nil),
		"ownerReferences": without("apiVersion blockOwnerDeletion uid", nil),
	})
	unreadContainer = without("args command env envFrom image imagePullPolicy lifecycle livenessProbe readinessProbe startupProbe "+
		"securityContext terminationMessagePath terminationMessagePolicy volumeMounts", nil)
	unreadContainerStatus = without("containerID image imageID lastState ready restartCount started state user volumeMounts", nil)

	unreadByKind = map[string]unread{
		kindPod: {
			"metadata": unreadMetadata,
			"spec": without("dnsConfig dnsPolicy enableServiceLinks imagePullSecrets preemptionPolicy restartPolicy securityContext "+
				"serviceAccount serviceAccountName terminationGracePeriodSeconds", unread{
				"containers": unreadContainer, "initContainers": unreadContainer,
				"volumes": without("configMap downwardAPI projected secret", nil),
			}),
			"status": without("hostIP hostIPs observedGeneration podIP podIPs qosClass", unread{
				"conditions":        without("lastProbeTime lastTransitionTime message observedGeneration", nil),
				"containerStatuses": unreadContainerStatus, "initContainerStatuses": unreadContainerStatus,
			}),
		},
		kindNode: {
			"metadata": unreadMetadata,
			"status": without("addresses daemonEndpoints images nodeInfo runtimeHandlers volumesAttached volumesInUse", unread{
				"conditions": without("lastHeartbeatTime message reason", nil),
			}),
		},
	}
	// Of a kind that a dump does not read, only the name is kept.
	unreadOfForeign = without("spec status data", unread{"metadata": without("managedFields annotations labels ownerReferences", nil)})
)

// prune drops the unread fields from one object in block YAML. It keeps whatever is laid out in another way.
func prune(text []byte) []byte {
	kind := kindOf(text)
	fields := unreadByKind[kind]
	if _, known := kinds[kind]; !known && kind != "" && !strings.HasSuffix(kind, "List") {
		fields = unreadOfForeign
	}
	if fields == nil {
		return text
	}
	type level struct {
		column int // of its key
		fields unread
	}
	kept, open := make([]byte, 0, len(text)/2), []level{{-1, fields}}
	// A value that is kept or dropped whole lasts until a key at or left of its own. Nothing within it is taken for a key.
	whole, dropping := -1, false
	for line := range bytes.Lines(text) {
		indent, column, name := keyOf(line)
		if whole >= 0 && (column > whole && indent >= whole || isBlank(line[indent:])) {
			if !dropping {
				kept = append(kept, line...)
			}
			continue
		}
		for len(open) > 1 && column <= open[len(open)-1].column && !isBlank(line[indent:]) {
			open = open[:len(open)-1]
		}
		parts, named := open[len(open)-1].fields[string(name)]
		whole, dropping = column, named && parts == nil
		switch {
		case isBlank(line[indent:]) || bytes.HasPrefix(line, []byte("---")):
			whole = -1
		case parts != nil:
			whole, open = -1, append(open, level{column, parts})
		}
		if !dropping {
			kept = append(kept, line...)
		} else if column > indent { // The item of a list keeps its dash.
			kept = append(append(kept, line[:column]...), '\n')
		}
	}
	return kept
}

// keyOf returns a line's indentation, and the column and text of its key, which may follow the dash of a list's item.
func keyOf(line []byte) (indent, column int, name []byte) {
	indent, content := indentOf(line)
	column = indent
	if startsItem(content) {
		spaces, rest := indentOf(content[1:])
		column, content = indent+1+spaces, rest
	}
	name, _, _ = bytes.Cut(content, []byte(":"))
	return indent, column, name
}

// kindOf returns the kind of the one object in a text. It returns "" if there are several, or it is not plain to see.
func kindOf(text []byte) (kind string) {
	first := -1
	for line := range bytes.Lines(text) {
		indent, column, name := keyOf(line)
		switch {
		case isBlank(line[indent:]) || bytes.HasPrefix(line, []byte("---")):
			continue
		case first < 0:
			first = column
		case indent < first:
			return ""
		}
		if column == first && string(name) == "kind" {
			kind = string(bytes.TrimSpace(bytes.TrimPrefix(line[column:], []byte("kind:"))))
		}
	}
	if !kindName.MatchString(kind) {
		return ""
	}
	return kind
}
