package model_test

import (
	"fmt"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/model"
)

func TestDecodeText(t *testing.T) {
	for _, file := range []string{"é\nb", "\ufeffé\r\nb", "é\rb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b"} {
		if got, err := model.DecodeText([]byte(file)); err != nil || string(got) != "é\nb" {
			t.Errorf("%q gives %q, %v", file, got, err)
		}
	}
	for file, want := range map[string]string{
		"a\x00b\x00":                    "UTF-16 with no byte order mark",
		"\x00\xe9\x00b":                 "UTF-16 with no byte order mark",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
		"a\r\ncaf\xe9":                  "not UTF-8 on line 2",
		"\ufeffcaf\xe9":                 "not UTF-8 on line 1",
	} {
		if _, err := model.DecodeText([]byte(file)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives the error %v, want one with %q", file, err, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		`café "it's" C:\日本`:  `café "it's" C:\日本`,
		"\x1b[2J":            `\x1b[2J`,
		"a\r\n\tb":           `a\r\n\tb`,
		"\u009b\u202e\u2028": `\u009b\u202e\u2028`,
		"a\x9bb":             "a\uFFFDb",
	} {
		if got := model.Printable(text); got != want || model.Printable(got) != got {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
