package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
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

// One shifted list makes every later field differ, so only the first few differences are shown.
const maxDifferences = 8

// differences compares two events field by field. It does not use go-cmp with protocmp, which picks
// how to align two lists at random in each process. Two replays of one file could then print different reports.
func differences(recorded, replayed *pb.Event) []Difference {
	recordedPaths, a := scalars(recorded)
	replayedPaths, b := scalars(replayed)
	added := slices.DeleteFunc(replayedPaths, func(path string) bool { return a[path] != "" })
	var found []Difference
	for _, path := range slices.Concat(recordedPaths, added) {
		if a[path] != b[path] && len(found) < maxDifferences {
			found = append(found, Difference{model.Printable(path), cmp.Or(a[path], "unset"), cmp.Or(b[path], "unset")})
		}
	}
	return found
}

// scalars returns the paths of an event's scalar fields in a fixed order, and the text of each.
func scalars(event *pb.Event) (paths []string, texts map[string]string) {
	texts = map[string]string{}
	_ = protorange.Options{Stable: true}.Range(event.ProtoReflect(), func(at protopath.Values) error { // Only this function could make it fail.
		path, field := jsonPath(at.Path)
		var text string
		switch value := at.Index(-1).Value.Interface().(type) {
		case protoreflect.Message, protoreflect.List, protoreflect.Map:
			return nil
		case string:
			text = strconv.Quote(value)
		case []byte:
			text = fmt.Sprintf("%d bytes", len(value))
		case protoreflect.EnumNumber:
			text = fmt.Sprint(value)
			if known := field.Enum().Values().ByNumber(value); known != nil {
				text = string(known.Name())
			}
		default:
			text = fmt.Sprint(value)
		}
		paths, texts[path] = append(paths, path), text
		return nil
	}, nil)
	return paths, texts
}

// jsonPath writes a path with the names that joiner events -o json prints, and returns its last field.
func jsonPath(steps protopath.Path) (path string, field protoreflect.FieldDescriptor) {
	for _, step := range steps[1:] {
		switch step.Kind() {
		case protopath.FieldAccessStep:
			field = step.FieldDescriptor()
			path += "." + field.JSONName()
		case protopath.MapIndexStep:
			field = field.MapValue()
			path += "[" + step.MapIndex().String() + "]"
		case protopath.UnknownAccessStep:
			path += ".(unknown to this release)"
		default:
			path += step.String()
		}
	}
	return strings.TrimPrefix(path, "."), field
}
