package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	tagNull  = "!!null"
	tagBool  = "!!bool"
	tagInt   = "!!int"
	tagFloat = "!!float"
	tagMerge = "!!merge"
)

// booleans are YAML 1.1's, which kubectl reads.
var booleans = map[string]bool{
	"true": true, "True": true, "TRUE": true, "false": false, "False": false, "FALSE": false,
	"yes": true, "Yes": true, "YES": true, "no": false, "No": false, "NO": false,
	"on": true, "On": true, "ON": true, "off": false, "Off": false, "OFF": false,
	"y": true, "Y": true, "n": false, "N": false,
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func tag(n *yaml.Node) string {
	if _, ok := booleans[n.Value]; ok && n.Kind == yaml.ScalarNode && n.Style == 0 {
		return tagBool
	}
	return n.ShortTag()
}

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries with those that it merges, and the keys that it repeats. The last repeat wins.
func pairs(n *yaml.Node) (entries []pair, repeated []*yaml.Node) {
	if n = resolve(n); n.Kind != yaml.MappingNode {
		return nil, nil
	}
	index := map[string]int{}
	var merged []*yaml.Node
	entries = make([]pair, 0, len(n.Content)/2)
	for i := 0; i+1 < len(n.Content); i += 2 {
		p := pair{resolve(n.Content[i]), resolve(n.Content[i+1])}
		switch at, seen := index[p.key.Value]; {
		case p.key.Tag == tagMerge && p.value.Kind == yaml.SequenceNode:
			merged = append(merged, p.value.Content...)
		case p.key.Tag == tagMerge:
			merged = append(merged, p.value)
		case seen:
			entries[at], repeated = p, append(repeated, p.key)
		default:
			index[p.key.Value], entries = len(entries), append(entries, p)
		}
	}
	for _, source := range merged {
		more, _ := pairs(source)
		for _, p := range more {
			if _, seen := index[p.key.Value]; !seen {
				index[p.key.Value], entries = len(entries), append(entries, p)
			}
		}
	}
	return entries, repeated
}

// child returns the value of a mapping's key, or a null.
func child(n *yaml.Node, name string) *yaml.Node {
	entries, _ := pairs(n)
	for _, p := range entries {
		if p.key.Value == name {
			return p.value
		}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull, Line: n.Line}
}

// lineOf returns the line of a field such as spec.taints[0].key, or of as much of its path as exists.
func lineOf(n *yaml.Node, field string) int {
	n = resolve(n)
	if digits, rest, ok := strings.Cut(strings.TrimPrefix(field, "["), "]"); ok && n.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < len(n.Content) {
			return lineOf(n.Content[i], strings.TrimPrefix(rest, "."))
		}
	}
	entries, _ := pairs(n)
	for _, p := range entries {
		switch rest, ok := strings.CutPrefix(field, p.key.Value); {
		case ok && rest == "":
			return p.key.Line
		case ok && (rest[0] == '.' || rest[0] == '['):
			return lineOf(p.value, strings.TrimPrefix(rest, "."))
		}
	}
	return n.Line
}

// describe says what a value is, for an error.
func describe(n *yaml.Node) string {
	switch t := tag(n); {
	case n.Kind == yaml.MappingNode:
		return "an object"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case t == tagInt || t == tagFloat:
		return "the number " + printable(n.Value)
	case t == tagBool:
		return "the boolean " + printable(n.Value)
	default:
		return fmt.Sprintf("%.80q", n.Value)
	}
}

func appendJSON(data []byte, n *yaml.Node) []byte {
	n = resolve(n)
	quoted := func(text string) []byte {
		encoded, _ := json.Marshal(text) // a string always encodes
		return encoded
	}
	var number float64
	switch t := tag(n); {
	case n.Kind == yaml.MappingNode:
		data = append(data, '{')
		entries, _ := pairs(n)
		for _, p := range entries {
			data = append(appendJSON(append(append(data, quoted(p.key.Value)...), ':'), p.value), ',')
		}
		return append(bytes.TrimSuffix(data, []byte(",")), '}')
	case n.Kind == yaml.SequenceNode:
		data = append(data, '[')
		for _, item := range n.Content {
			data = append(appendJSON(data, item), ',')
		}
		return append(bytes.TrimSuffix(data, []byte(",")), ']')
	case t == tagNull:
		return append(data, "null"...)
	case t == tagBool:
		return strconv.AppendBool(data, booleans[n.Value])
	case (t == tagInt || t == tagFloat) && n.Decode(&number) == nil:
		return strconv.AppendFloat(data, number, 'f', -1, 64)
	default:
		return append(data, quoted(n.Value)...)
	}
}
