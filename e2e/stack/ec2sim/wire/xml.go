package wire

import (
	"crypto/rand"
	"encoding/xml"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
)

// An element is encoded XML. The empty one stands for a field that is left out.
type element string

func group(name string, children ...element) element {
	var b strings.Builder
	b.WriteString("<" + name + ">")
	for _, child := range children {
		b.WriteString(string(child))
	}
	b.WriteString("</" + name + ">")
	return element(b.String())
}

func escaped(value string) element {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(value)) // A Builder cannot fail.
	return element(b.String())
}

func text(name, value string) element { return when(value != "", group(name, escaped(value))) }

func number[N int | int64](name string, n N) element {
	return text(name, strconv.FormatInt(int64(n), 10))
}

func boolean(name string, b bool) element { return text(name, strconv.FormatBool(b)) }

func timestamp(name string, t time.Time) element {
	return text(name, t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func when(condition bool, e element) element {
	if !condition {
		return ""
	}
	return e
}

// items is EC2's encoding of a list.
func items[T any](name string, values []T, fields func(T) []element) element {
	encoded := make([]element, len(values))
	for i, value := range values {
		encoded[i] = group("item", fields(value)...)
	}
	return group(name, encoded...)
}

// oneItem is a list of one.
func oneItem(name string, fields ...element) element { return group(name, group("item", fields...)) }

func words(name string, values ...string) element {
	return items(name, values, func(value string) []element { return []element{escaped(value)} })
}

func tagSet(tags cloud.Tags) element {
	return when(len(tags) > 0, items("tagSet", slices.Sorted(maps.Keys(tags)), func(key string) []element {
		return []element{text("key", key), group("value", escaped(tags[key]))}
	}))
}

func ec2Answer(action string, body element) []byte {
	name := action + "Response"
	return []byte(xml.Header + "<" + name + ` xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">` +
		string(text("requestId", rand.Text())+body) + "</" + name + ">")
}

func errorElement(e *cloud.Error) element {
	return group("Error", text("Code", e.Code), text("Message", e.Message))
}

func ec2Error(_ http.Header, e *cloud.Error) []byte {
	return []byte(xml.Header + group("Response", group("Errors", errorElement(e)), text("RequestID", rand.Text())))
}
