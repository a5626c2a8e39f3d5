package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// toUTF8 returns text with no byte order marks and plain line ends.
func toUTF8(text []byte) ([]byte, error) {
	// Without a mark, UTF-16 shows in the zero half of the first ASCII character.
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0 || text[0] >= 0xFE) {
		order := unicode.LittleEndian
		if text[0] == 0 {
			order = unicode.BigEndian
		}
		var err error
		if text, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(text); err != nil {
			return nil, fmt.Errorf("is neither UTF-8 nor UTF-16: %w", err)
		}
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("is not text: give YAML or JSON, in UTF-8 or UTF-16")
	}
	if !utf8.Valid(text) {
		// Names, labels and quantities are ASCII, so another code page can only touch comments and free text.
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	// Files that were joined with cat have a mark at the start of each part.
	for _, pair := range [][2]string{{"\uFEFF", ""}, {"\r\n", "\n"}, {"\r", "\n"}} {
		if bytes.Contains(text, []byte(pair[0])) {
			text = bytes.ReplaceAll(text, []byte(pair[0]), []byte(pair[1]))
		}
	}
	return text, nil
}

func (s *Set) readDocuments(at origin, text []byte) error {
	next, step := yamlDocuments(text), 1
	if items := kubectlList(text); items != nil {
		next, step = items, 0
	} else if isJSON(text) {
		next = (&jsonReader{text: text, line: 1}).documents()
	}
	sizes := aliasSizes{}
	for at.document = 1; ; at.document += step {
		root, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(at, text, err)
		}
		if s.aliased += sizes.added(root); s.aliased > maxAliased {
			return at.on(root.Line).errorf("", "its YAML aliases expand past the limit of %d MiB, or refer to themselves", maxAliased>>20)
		}
		if err := s.add(at, root, typeMeta{}); err != nil {
			return err
		}
	}
}

func yamlDocuments(text []byte) func() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	return func() (*yaml.Node, error) {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return nil, err
		}
		return document.Content[0], nil
	}
}

var (
	lineInError = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)
	jsonStart   = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
)

func syntaxError(at origin, text []byte, err error) error {
	match := lineInError.FindStringSubmatch(err.Error())
	at.line, _ = strconv.Atoi(match[1])
	message := strings.TrimPrefix(err.Error(), match[0])
	switch {
	case bytes.Contains(text, []byte("{{ .")) || bytes.Contains(text, []byte("{{- ")):
		message += ": if this is a Helm template, give the output of helm template"
	case bytes.HasPrefix(text, []byte("```")):
		message += ": remove the Markdown fence around it"
	case bytes.Contains(text, []byte("\u00A0")):
		message += ": it has no-break spaces, as text from a web page may: replace them with plain ones"
	case bytes.Contains(text, []byte("\n\t")) && !jsonStart.Match(text):
		message += ": YAML is indented with spaces, not tabs"
	}
	return at.errorf("", "is not valid YAML or JSON: %s", message)
}

// isJSON reports whether text is a series of JSON values. The YAML parser takes neither
// a series nor all of JSON's escapes, but it does take what only starts like JSON.
func isJSON(text []byte) bool {
	if !jsonStart.Match(text) {
		return false
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// jsonReader turns valid JSON into the trees that the YAML parser makes.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	offset  int64
	line    int
}

func (r *jsonReader) documents() func() (*yaml.Node, error) {
	r.decoder = json.NewDecoder(bytes.NewReader(r.text))
	r.decoder.UseNumber()
	return r.value
}

func (r *jsonReader) value() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	r.line += bytes.Count(r.text[r.offset:r.decoder.InputOffset()], []byte("\n"))
	r.offset = r.decoder.InputOffset()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Number:
		node.Value = token.String()
	case bool:
		node.Value = strconv.FormatBool(token)
	case json.Delim:
		if node.Kind = yaml.MappingNode; token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for r.decoder.More() {
			child, err := r.value()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.decoder.Token()
	}
	return node, err
}

const (
	maxAliased = 32 << 20
	// nodeBytes is what a value costs besides its text, so that a bomb of empty values counts too.
	nodeBytes = 16
)

// aliasSizes holds the expanded size of each anchored value, so that a bomb is measured without going off.
type aliasSizes map[*yaml.Node]int64

// added returns how many bytes the aliases under n stand for.
func (a aliasSizes) added(n *yaml.Node) int64 {
	if n.Kind == yaml.AliasNode {
		return a.size(n)
	}
	var sum int64
	for _, child := range n.Content {
		sum += a.added(child)
	}
	return sum
}

func (a aliasSizes) size(n *yaml.Node) int64 {
	if n = resolve(n); n.Anchor != "" {
		if size, known := a[n]; known {
			return size
		}
		a[n] = maxAliased + 1 // what it finds if it holds itself
	}
	size := int64(len(n.Value)) + nodeBytes
	for _, child := range n.Content {
		size = min(size+a.size(child), maxAliased+1)
	}
	if n.Anchor != "" {
		a[n] = size
	}
	return size
}
