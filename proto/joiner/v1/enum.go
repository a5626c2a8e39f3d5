package joinerv1

import "google.golang.org/protobuf/reflect/protoreflect"

// Known reports whether this release has a value of an enum. A later release may add one, and no reader may guess its meaning.
func Known(value protoreflect.Enum) bool {
	return value.Descriptor().Values().ByNumber(value.Number()) != nil
}
