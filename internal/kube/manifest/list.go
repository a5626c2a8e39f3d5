package manifest

import (
	"bytes"
	"regexp"
)

// The text around the items of a List as kubectl prints it.
const listStart = "apiVersion: v1\nitems:\n"

var listEnd = regexp.MustCompile(`^kind: List\n(metadata:\n(  .*\n)*)?\s*$`)

// kubectlItems splits a dump of a cluster into its items, each a list of one. It returns nil for any other text.
//
// The libraries parse a document whole. For a dump of 16 MiB that was measured at 1,053 MiB of memory, against
// 257 MiB item by item, so without this a laptop could not read the 256 MiB that a plan takes.
func kubectlItems(text []byte) (items [][]byte) {
	rest, ok := bytes.CutPrefix(text, []byte(listStart))
	end := bytes.LastIndex(rest, []byte("\nkind: ")) + 1
	if !ok || !listEnd.Match(rest[end:]) {
		return nil
	}
	for rest = rest[:end]; len(rest) > 0; rest = rest[end:] {
		if end = bytes.Index(rest, []byte("\n- ")) + 1; end == 0 {
			end = len(rest)
		}
		items = append(items, rest[:end])
	}
	return items
}

func (s *Set) readKubectlList(at origin, text []byte, items [][]byte) error {
	line := at.line + countLines([]byte(listStart))
	for i, item := range items {
		d, err := s.parseYAML(at.on(line), item)
		if err != nil || len(d.items()) != 1 {
			// The item is broken, or uses an anchor of an earlier one. Parsing the whole List tells which.
			if d, err = s.parseYAML(at, text); err != nil {
				return err
			}
			all, _ := d.get("items").([]any)
			clear(all[:min(i, len(all))]) // These were added already.
			return s.add(at, d, typeMeta{})
		}
		if err := s.add(at, d, typeMeta{}); err != nil {
			return err
		}
		line += countLines(item)
	}
	return nil
}
