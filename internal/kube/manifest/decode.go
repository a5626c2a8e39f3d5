package manifest

import (
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxValues bounds one object. The API server takes 3 MiB, which real objects fill with far fewer.
const maxValues = 500_000

// decoder fills a Kubernetes type from a tree. Going through JSON, as kubectl does,
// would lose the line of every fault, and the field of a bad quantity.
type decoder struct {
	at       origin
	warnings *messages
	path     []string
	values   int
}

func (d *decoder) field() string { return strings.TrimPrefix(strings.Join(d.path, ""), ".") }

func (d *decoder) mismatch(n *yaml.Node, want string) error {
	return d.at.on(n.Line).errorf(d.field(), "is %s, and must be %s", describe(n), want)
}

func (d *decoder) warn(key *yaml.Node, message string) {
	field := strings.TrimPrefix(d.field()+"."+printable(key.Value), ".")
	d.warnings.add(d.at.on(key.Line).say(field, "%s", message))
}

func (d *decoder) descend(step string, n *yaml.Node, v reflect.Value) error {
	d.path = append(d.path, step)
	err := d.decode(resolve(n), v)
	d.path = d.path[:len(d.path)-1]
	return err
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value) error {
	if d.values += 1 + len(n.Content); d.values > maxValues {
		return d.at.errorf(d.field(), "makes the object larger than Kubernetes takes")
	}
	if tag(n) == tagNull {
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case *resource.Quantity:
		return d.quantity(n, target)
	case json.Unmarshaler:
		return d.custom(n, target)
	}
	switch v.Kind() {
	case reflect.Struct, reflect.Map:
		return d.mapping(n, v)
	case reflect.Slice:
		if n.Kind != yaml.SequenceNode {
			return d.mismatch(n, "a list")
		}
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			if err := d.descend("["+strconv.Itoa(i)+"]", item, v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	default:
		return d.scalar(n, v)
	}
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value) error {
	t := tag(n)
	switch {
	case v.Kind() == reflect.Bool && t == tagBool:
		v.SetBool(booleans[n.Value])
	case v.Kind() == reflect.Bool:
		return d.mismatch(n, "true or false")
	case v.CanInt():
		var number float64
		if t != tagInt && t != tagFloat || n.Decode(&number) != nil || number != math.Trunc(number) {
			return d.mismatch(n, "a whole number")
		}
		if math.Abs(number) > math.MaxInt64 || v.OverflowInt(int64(number)) {
			return d.mismatch(n, "a number that fits in "+v.Kind().String())
		}
		v.SetInt(int64(number))
	case n.Kind != yaml.ScalarNode || v.Kind() != reflect.String:
		return d.mismatch(n, "a "+v.Kind().String())
	case t == tagBool || t == tagInt || t == tagFloat:
		return d.mismatch(n, "a string: put it in quotes")
	default:
		v.SetString(n.Value)
	}
	return nil
}

// longExponent matches quantities that would take minutes to round.
var longExponent = regexp.MustCompile(`[eE][-+]?\d{4}`)

func (d *decoder) quantity(n *yaml.Node, q *resource.Quantity) error {
	text := strings.TrimSpace(n.Value)
	if whole := int64(0); tag(n) == tagInt && n.Decode(&whole) == nil {
		text = strconv.FormatInt(whole, 10)
	}
	if len(text) <= 64 && !longExponent.MatchString(text) {
		if parsed, err := resource.ParseQuantity(text); err == nil {
			*q = parsed
			return nil
		}
	}
	return d.mismatch(n, "a quantity, such as 2, 500m or 4Gi")
}

// custom decodes times, ports that may be names, and free-form objects such as a class's kubelet.
func (d *decoder) custom(n *yaml.Node, target json.Unmarshaler) error {
	if target.UnmarshalJSON(appendJSON(nil, n)) == nil {
		return nil
	}
	if _, ok := target.(*metav1.Time); ok {
		return d.mismatch(n, "a time, such as 2026-01-31T09:00:00Z")
	}
	return d.mismatch(n, "a whole number or a string")
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value) error {
	if n.Kind != yaml.MappingNode {
		return d.mismatch(n, "an object")
	}
	entries, repeated := pairs(n)
	for _, key := range repeated {
		d.warn(key, "is set twice, and the last one counts")
	}
	if v.Kind() == reflect.Struct {
		return d.structure(entries, v)
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(entries)))
	for _, p := range entries {
		value := reflect.New(v.Type().Elem()).Elem()
		if err := d.descend("."+printable(p.key.Value), p.value, value); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(p.key.Value).Convert(v.Type().Key()), value)
	}
	return nil
}

func (d *decoder) structure(entries []pair, v reflect.Value) error {
	fields := fieldsOf(v.Type())
	for _, p := range entries {
		name := p.key.Value
		index, known := fields[name]
		switch {
		case name == "managedFields":
		case name == "status" && len(d.path) == 0 && strings.HasPrefix(v.Type().PkgPath(), "joiner.sh/"):
			// Karpenter may have written it, and nothing reads it.
		case known:
			if err := d.descend("."+name, p.value, v.FieldByIndex(index)); err != nil {
				return err
			}
		case len(d.path) > 0 && d.path[0] == ".status":
			// A newer cluster wrote it, not a person.
		default:
			message := "is not a known field, and was ignored"
			if meant := closest(name, slices.Sorted(maps.Keys(fields))); meant != "" {
				message += ": did you mean " + meant + "?"
			}
			d.warn(p.key, message)
		}
	}
	return nil
}

// fieldIndex maps a struct's JSON names to its fields.
type fieldIndex map[string][]int

var fieldIndexes sync.Map // by reflect.Type

func fieldsOf(t reflect.Type) fieldIndex {
	cached, _ := fieldIndexes.Load(t)
	if fields, ok := cached.(fieldIndex); ok {
		return fields
	}
	fields := fieldIndex{}
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && f.Anonymous {
			for inner, index := range fieldsOf(f.Type) {
				fields[inner] = append([]int{i}, index...)
			}
		} else if name != "" && name != "-" {
			fields[name] = []int{i}
		}
	}
	fieldIndexes.Store(t, fields)
	return fields
}
