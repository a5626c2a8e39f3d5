package replay

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Difference is one field in which two events differ.
type Difference struct {
	Path     string `json:"path"`
	Recorded string `json:"recorded"`
	Replayed string `json:"replayed"`
}

// One shifted list makes every later field differ, and the first few say it all.
const maxDifferences = 8

func differences(recorded, replayed *pb.Event) []Difference {
	var a, b fields
	a.message("", recorded.ProtoReflect())
	b.message("", replayed.ProtoReflect())
	var found []Difference
	seen := map[string]bool{}
	for _, path := range slices.Concat(a.paths, b.paths) {
		if x, y := a.get(path), b.get(path); x != y && !seen[path] && len(found) < maxDifferences {
			found, seen[path] = append(found, Difference{model.Printable(path[1:]), x, y}), true
		}
	}
	return found
}

// fields holds a message's scalars by path, in the order of its definition.
type fields struct {
	paths  []string
	values map[string]string
}

func (f *fields) get(path string) string {
	if value, ok := f.values[path]; ok {
		return value
	}
	return "unset"
}

func (f *fields) set(path, value string) {
	if f.values == nil {
		f.values = map[string]string{}
	}
	f.paths, f.values[path] = append(f.paths, path), value
}

func (f *fields) message(path string, m protoreflect.Message) {
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		name, value := path+"."+field.JSONName(), m.Get(field)
		switch {
		case !m.Has(field):
		case field.IsList():
			for i := range value.List().Len() {
				f.value(fmt.Sprintf("%s[%d]", name, i), field, value.List().Get(i))
			}
		case field.IsMap():
			byKey := map[string]protoreflect.Value{}
			for key, element := range value.Map().Range {
				byKey[key.String()] = element
			}
			for _, key := range slices.Sorted(maps.Keys(byKey)) {
				f.value(name+"["+key+"]", field.MapValue(), byKey[key])
			}
		default:
			f.value(name, field, value)
		}
	}
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		f.set(path+".(unknown to this release)", fmt.Sprintf("%d bytes", len(unknown)))
	}
}

func (f *fields) value(path string, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch kind := field.Kind(); {
	case kind == protoreflect.MessageKind:
		f.message(path, value.Message())
	case kind == protoreflect.StringKind:
		f.set(path, strconv.Quote(value.String()))
	case kind == protoreflect.EnumKind && field.Enum().Values().ByNumber(value.Enum()) != nil:
		f.set(path, string(field.Enum().Values().ByNumber(value.Enum()).Name()))
	default:
		f.set(path, value.String())
	}
}
