package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// The text around the items of a List as kubectl prints it.
const listStart = "apiVersion: v1\nitems:\n"

var listEnd = regexp.MustCompile(`^kind: List\n(metadata:\n(  .*\n)*)?\s*$`)

// kubectlList reads a dump of a cluster item by item, as a tree of all of it would take
// over twenty times its size. It returns nil for any other text, and for a fault the
// error of parsing the whole.
func kubectlList(text []byte) func() (*yaml.Node, error) {
	rest, ok := bytes.CutPrefix(text, []byte(listStart))
	end := bytes.LastIndex(rest, []byte("\nkind: ")) + 1
	if !ok || !listEnd.Match(rest[end:]) {
		return nil
	}
	var items bytes.Buffer
	items.Grow(end + end/16)
	items.WriteString("\n\n") // in place of listStart
	for line := range bytes.Lines(rest[:end]) {
		if bytes.HasPrefix(line, []byte("- ")) {
			items.WriteString("---\n")
		} else if line[0] != ' ' && line[0] != '\n' {
			return nil
		}
		items.Write(line)
	}
	next, inserted := yamlDocuments(items.Bytes()), 0
	return func() (*yaml.Node, error) {
		item, err := next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				_, whole := yamlDocuments(text)()
				err = cmp.Or(whole, err)
			}
			return nil, err
		}
		inserted++
		moveUp(item, inserted)
		return item, nil
	}
}

func moveUp(n *yaml.Node, lines int) {
	n.Line -= lines
	for _, child := range n.Content {
		moveUp(child, lines)
	}
}
