package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxDumpBytes is several times the JSON of 150,000 pods, which are the most that Kubernetes supports.
	maxDumpBytes = 8 << 30
	// maxPieceBytes bounds the YAML that is parsed in one go, which takes about sixty times as much memory.
	maxPieceBytes = 32 << 20
	// batchPieces keeps every CPU busy, and little text in memory.
	batchPieces = 1024
	// bufferBytes is how much is read at a time, and how far the format is looked for.
	bufferBytes = 64 << 10

	cutShort = "ends in the middle of a list: did the command that wrote it fail?"
)

// piece is the text of one object, or of a list that could not be split.
type piece struct {
	at      origin
	text    []byte
	isYAML  bool
	implied typeMeta
}

// batch decodes pieces in parallel, and adds their objects to a dump in order.
type batch struct {
	into   *Dump
	pieces []piece
}

func (b *batch) add(p piece) error {
	b.pieces = append(b.pieces, p)
	if len(b.pieces) < batchPieces {
		return nil
	}
	return b.flush()
}

func (b *batch) flush() error {
	entries, errs := make([][]*entry, len(b.pieces)), make([]error, len(b.pieces))
	var group errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < len(b.pieces); i += workers {
				entries[i], errs[i] = b.pieces[i].decode()
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are kept by piece, so that the first in the file is the one reported.
	b.pieces = b.pieces[:0]
	for i, err := range errs {
		if err != nil {
			return err
		}
		for _, e := range entries[i] {
			b.into.keep(e)
		}
	}
	return nil
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

func (b *batch) split(name string, r io.Reader) error {
	limited := &io.LimitedReader{R: r, N: maxDumpBytes + 1}
	text := bufio.NewReaderSize(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)), bufferBytes)
	start, err := text.Peek(bufferBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("%s: %w", name, err)
	case len(bytes.TrimSpace(start)) == 0 && len(start) < bufferBytes:
		b.into.remarks.warnings.addf("%s is empty: did the command that wrote it fail?", name)
		return nil
	case bytes.IndexByte(start, 0) >= 0:
		return fmt.Errorf("%s: is compressed, or is not UTF-8 text: give the output of kubectl get -o json as it is", name)
	case jsonStart.Match(start):
		err = b.splitJSON(origin{file: name}, jsontext.NewDecoder(text, lenientJSON))
	default:
		err = b.splitYAML(origin{file: name, line: 1, document: 1}, text)
	}
	if limited.N == 0 {
		return fmt.Errorf("%s: is past the limit of %d GiB", name, maxDumpBytes>>30)
	}
	return err
}

// splitJSON takes values that follow one another, as jq prints them and as files that were joined hold them.
func (b *batch) splitJSON(at origin, decoder *jsontext.Decoder) error {
	for {
		at.document++
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case token.Kind() == '[':
			err = b.splitJSONItems(at, decoder, typeMeta{})
		case token.Kind() == '{':
			err = b.splitJSONObject(at, decoder)
		default:
			err = at.errorf("", notAnObject)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return at.errorf("", cutShort)
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return at.errorf("", "is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
		}
		if err != nil {
			return err
		}
	}
}

// splitJSONObject reads from after an object's opening brace. Unless it has items, the object is one piece.
func (b *batch) splitJSONObject(at origin, decoder *jsontext.Decoder) error {
	members, isList := map[string]jsontext.Value{}, false
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if name == "items" && decoder.PeekKind() == '[' {
			// The API server leaves the type out of the items, and gives the list's first.
			unquote := func(name string) string { return strings.Trim(string(members[name]), `"`) }
			_, _ = decoder.ReadToken() // It was just peeked at.
			isList, err = true, b.splitJSONItems(at, decoder, typeMeta{unquote("apiVersion"), strings.TrimSuffix(unquote("kind"), "List")})
		} else {
			var value jsontext.Value
			value, err = decoder.ReadValue()
			members[name] = value.Clone()
		}
		if err != nil {
			return err
		}
	}
	if _, err := decoder.ReadToken(); err != nil || isList {
		return err
	}
	text, err := json.Marshal(members, lenientJSON)
	if err != nil {
		return err
	}
	return b.add(piece{at: at, text: text})
}

func (b *batch) splitJSONItems(at origin, decoder *jsontext.Decoder, implied typeMeta) error {
	for decoder.PeekKind() != ']' {
		value, err := decoder.ReadValue()
		if err == nil {
			err = b.add(piece{at: at, text: value.Clone(), implied: implied})
		}
		if err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// splitYAML ends a document at ---, and also where its apiVersion or kind comes again, as in files that were joined.
func (b *batch) splitYAML(at origin, r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, bufferBytes), maxPieceBytes)
	d := &yamlDocument{at: at}
	for ; lines.Scan(); at.line++ {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
		separator := bytes.HasPrefix(line, []byte("---"))
		if separator || d.repeats(line) {
			if err := d.end(b); err != nil {
				return err
			}
			if d.hasKind || d.hasVersion {
				at.document++
			}
			d = &yamlDocument{at: at}
		}
		if err := d.add(b, at, line); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return at.errorf("", "cannot be read: %v", err)
	}
	return d.end(b)
}

// yamlDocument hands on the items of a list one at a time, as the YAML libraries can only parse a text whole.
type yamlDocument struct {
	at                  origin
	hasVersion, hasKind bool
	// rest is all that is not in an item.
	rest []byte

	inItems  bool
	hadItems bool
	indent   int // of the items' dashes
	item     piece
	// anchored says that an item may define an anchor. It then stays in one piece with the items that follow.
	anchored bool
}

func (d *yamlDocument) repeats(line []byte) bool {
	return d.hasVersion && bytes.HasPrefix(line, []byte("apiVersion:")) || d.hasKind && bytes.HasPrefix(line, []byte("kind:"))
}

func (d *yamlDocument) add(b *batch, at origin, line []byte) error {
	indent, content := indentOf(line)
	if len(d.rest)+len(d.item.text) > maxPieceBytes {
		return d.at.errorf("", "has over %d MiB of YAML that is not a list as kubectl prints it: use kubectl get -o json", maxPieceBytes>>20)
	}
	switch {
	case d.inItems && startsItem(content) && (!d.hadItems || indent == d.indent && !d.anchored):
		if err := d.endItem(b); err != nil {
			return err
		}
		d.hadItems, d.indent, d.item = true, indent, piece{at: at, isYAML: true, text: make([]byte, 0, len(d.item.text))}
	case d.inItems && d.hadItems && (indent > 0 || isBlank(content) || startsItem(content)):
	default:
		d.inItems = d.inItems && isBlank(content) || string(bytes.TrimRight(line, " \t")) == "items:"
		d.hasVersion = d.hasVersion || bytes.HasPrefix(line, []byte("apiVersion:"))
		d.hasKind = d.hasKind || bytes.HasPrefix(line, []byte("kind:"))
		d.rest = append(append(d.rest, line...), '\n')
		return nil
	}
	// kubectl writes no anchors. This is how Python's YAML library names its own.
	d.anchored = d.anchored || bytes.Contains(content, []byte(" &id0"))
	d.item.text = append(append(d.item.text, line...), '\n')
	return nil
}

func (d *yamlDocument) endItem(b *batch) error {
	if len(d.item.text) == 0 {
		return nil
	}
	return b.add(d.item)
}

func (d *yamlDocument) end(b *batch) error {
	// kubectl prints a list's kind last. Without this check, half of a dump would pass for a cheap cluster.
	if d.hadItems && !d.hasKind {
		return d.at.errorf("", cutShort)
	}
	if err := d.endItem(b); err != nil {
		return err
	}
	return b.add(piece{at: d.at, text: d.rest, isYAML: true})
}

func indentOf(line []byte) (indent int, content []byte) {
	for indent < len(line) && line[indent] == ' ' {
		indent++
	}
	return indent, line[indent:]
}

func isBlank(content []byte) bool {
	return len(content) == 0 || content[0] == '\n' || content[0] == '#'
}

func startsItem(content []byte) bool {
	return len(content) > 0 && content[0] == '-' && (len(content) == 1 || content[1] == ' ' || content[1] == '\n')
}
