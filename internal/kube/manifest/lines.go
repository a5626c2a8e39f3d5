package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"joiner.sh/joiner/internal/model"
)

// parseTree parses one document that starts at a line of its file. The tree is empty if there is none, or an error.
func parseTree(text []byte, line int) (*yaml.Node, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&root)
	if err == nil {
		// Kubernetes' converter silently drops what follows the first value, such as lines that are indented less.
		err = cmp.Or(decoder.Decode(new(yaml.Node)), errors.New("put a line with --- between documents"))
	}
	if !errors.Is(err, io.EOF) {
		return &yaml.Node{Line: line}, err
	}
	if root.Kind == 0 {
		return &yaml.Node{Line: line}, nil
	}
	moveDown(&root, line-1)
	return root.Content[0], nil
}

func moveDown(n *yaml.Node, lines int) {
	n.Line += lines
	for _, child := range n.Content {
		moveDown(child, lines)
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func index(i int) string { return "[" + strconv.Itoa(i) + "]" }

// lineOf returns the line of a field such as spec.taints[0].key, or of as much of its path as exists.
func lineOf(n *yaml.Node, field string) int {
	line, _ := locate(n, field)
	return line
}

// locate is lineOf that also returns the field's value, which is empty if there is no such field.
func locate(n *yaml.Node, field string) (int, *yaml.Node) {
	n, field = resolve(n), strings.TrimPrefix(field, ".")
	if field == "" {
		return n.Line, n
	}
	if n.Kind == yaml.SequenceNode {
		digits, rest, _ := strings.Cut(strings.TrimPrefix(field, "["), "]")
		if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < len(n.Content) {
			return locate(n.Content[i], rest)
		}
		return n.Line, &yaml.Node{Line: n.Line}
	}
	// Of a key that is set twice, the last one counts.
	for _, entry := range slices.Backward(entries(n)) {
		switch rest, ok := strings.CutPrefix(field, entry[0].Value); {
		case ok && rest == "":
			return entry[0].Line, resolve(entry[1])
		case ok && (rest[0] == '.' || rest[0] == '['):
			return locate(entry[1], rest)
		}
	}
	return n.Line, &yaml.Node{Line: n.Line}
}

// entries returns the keys and values of a mapping, with those that it merges with <<.
func entries(n *yaml.Node) (all [][]*yaml.Node) {
	for entry := range slices.Chunk(resolve(n).Content, 2) {
		if len(entry) == 2 && entry[0].Tag == "!!merge" && resolve(entry[1]).Kind == yaml.MappingNode {
			all = append(all, entries(entry[1])...)
		} else {
			all = append(all, entry)
		}
	}
	return all
}

// repeatedKeys returns the keys of a mapping that it has set already.
func repeatedKeys(n *yaml.Node) (repeated []*yaml.Node) {
	seen := map[string]bool{}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		key := n.Content[i]
		if seen[key.Value] && key.Tag != "!!merge" {
			repeated = append(repeated, key)
		}
		seen[key.Value] = true
	}
	return repeated
}

// fieldPath is the steps to a value, such as .spec, .taints and [0].
type fieldPath []string

func (p fieldPath) String() string {
	return model.Printable(fmt.Sprintf("%.300s", strings.TrimPrefix(strings.Join(p, ""), ".")))
}

// walk visits each value that is written in a tree. The path is valid only during the visit.
func walk(path fieldPath, n *yaml.Node, visit func(fieldPath, *yaml.Node)) {
	visit(path, n)
	for i, child := range n.Content {
		if n.Kind == yaml.SequenceNode {
			walk(append(path, index(i)), child, visit)
		} else if i%2 == 1 {
			walk(append(path, "."+n.Content[i-1].Value), child, visit)
		}
	}
}
