package watcher

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// reduced is all that an informer's cache has of an object.
type reduced[V any] struct {
	name    cache.ObjectName
	version string
	value   V
}

func (r *reduced[V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: r.name.Namespace, Name: r.name.Name, ResourceVersion: r.version}
}

func (r *reduced[V]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject copies nothing, as nothing in it ever changes.
func (r *reduced[V]) DeepCopyObject() runtime.Object { return r }

// api is the reading half of a typed or dynamic client of one resource.
type api[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type kubeObject[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

// inform adds an informer to w. Each object is reduced as it arrives. apply is then
// called with the core locked, and with the zero value when the object is gone.
func inform[T any, P kubeObject[T], List runtime.Object, V any](
	w *watcher, resource string, client api[List], reduce func(P) V, apply func(cache.ObjectName, V),
) *feed {
	transform := func(raw any) (any, error) {
		switch o := raw.(type) {
		case *reduced[V]:
			return o, nil
		case P:
			return &reduced[V]{name: cache.MetaObjectToName(o), version: o.GetResourceVersion(), value: reduce(o)}, nil
		default:
			return nil, fmt.Errorf("the API server sent a %T for %s", raw, resource)
		}
	}
	handle := func(raw any, exists bool) {
		if tombstone, ok := raw.(cache.DeletedFinalStateUnknown); ok {
			raw = tombstone.Obj // it may be stale, but only its name is used
		}
		r, ok := raw.(*reduced[V])
		if !ok {
			w.env.Log.Error("skipped an object of the wrong type", "resource", resource, "type", fmt.Sprintf("%T", raw))
			return
		}
		var value V
		if exists {
			value = r.value
		}
		w.loop.Tell(func() { apply(r.name, value) })
	}
	f := &feed{
		resource: resource, example: P(new(T)), transform: transform, watch: client.Watch,
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(raw any) { handle(raw, true) },
			UpdateFunc: func(_, raw any) { handle(raw, true) },
			DeleteFunc: func(raw any) { handle(raw, false) },
		},
		streams: w.streams, retry: w.env.Options.RetryInterval, log: w.env.Log, changed: w.tellHealth,
	}
	w.feeds = append(w.feeds, f)
	return f
}
