package vet

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed kinds.txt
var kindList string

// kind is a Go type of the API.
type kind struct {
	name   string
	folder string // in k8s.io/api, or "" for a custom resource
}

// kindOf takes a type's ID, such as k8s.io/api/core/v1.Secret.
func kindOf(id string) kind {
	k := kind{name: id[strings.LastIndex(id, ".")+1:]}
	if rest, builtIn := strings.CutPrefix(id, "k8s.io/api/"); builtIn {
		k.folder, _, _ = strings.Cut(rest, "/")
	}
	return k
}

func (k kind) keepsNoGeneration() bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(kindList, "\r", ""), "\n"), k.folder+" "+k.name)
}
