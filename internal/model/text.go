package model

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText returns a file's text as UTF-8 with \n for line ends. The file is UTF-8 unless a byte order mark says that
// it is UTF-16. An error completes a sentence that starts with the file's name.
func DecodeText(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("is not text, or is UTF-32, or UTF-16 with no byte order mark: save it as UTF-8")
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("is not UTF-8 on line %d, and may be in a legacy encoding such as Windows-1252: save it as UTF-8", number)
		}
	}
	return text, nil
}

// Printable makes text safe for one line of a terminal. Whatever could move the cursor, start a line or reorder
// the text is shown as its escape, such as \x1b.
func Printable(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
