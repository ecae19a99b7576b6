package effect

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type target struct {
	resource    schema.GroupVersionResource
	key         client.ObjectKey
	subresource string
}

// parse finds the object in a request's path. For a subresource, that is the object that has it.
func parse(path string) (at target, ok bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	root := slices.IndexFunc(parts, func(part string) bool { return part == "api" || part == "apis" })
	if root < 0 {
		return at, false
	}
	if parts = parts[root:]; parts[0] == "api" {
		parts = slices.Insert(parts, 1, "")
	}
	if len(parts) < 4 {
		return at, false
	}
	version, rest := schema.GroupVersion{Group: parts[1], Version: parts[2]}, parts[3:]
	if len(rest) > 2 && rest[0] == "namespaces" && rest[2] != "status" && rest[2] != "finalize" {
		at.key.Namespace, rest = rest[1], rest[2:]
	}
	if at.resource = version.WithResource(rest[0]); len(rest) > 1 {
		at.key.Name, at.subresource = rest[1], strings.Join(rest[2:], "/")
	}
	return at, true
}

// ResourceOf returns the resource that a request's path names.
func ResourceOf(path string) (_ schema.GroupVersionResource, ok bool) {
	at, ok := parse(path)
	return at.resource, ok
}
