package vet

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/interpret"
)

//go:embed kinds.txt
var kindList string

// kind is a Go type of the API.
type kind struct {
	name   string
	folder string // in k8s.io/api, or "" for a custom resource
	// hasSubresource is false if a change of the status may raise the generation.
	hasSubresource bool
}

// kindOf takes a type's ID, such as k8s.io/api/core/v1.Secret.
func (c checker) kindOf(id string) kind {
	k := kind{name: id[strings.LastIndex(id, ".")+1:]}
	if rest, builtIn := strings.CutPrefix(id, "k8s.io/api/"); builtIn {
		k.folder, _, _ = strings.Cut(rest, "/")
	}
	k.hasSubresource = k.folder != "" || c.effects.HasStatusSubresource(id)
	return k
}

func (k kind) is(folder, name string) bool { return k.folder == folder && k.name == name }

func (k kind) generationAfter(change interpret.Section) interpret.Generation {
	switch {
	case k.keepsNoGeneration():
		return interpret.StaysZero
	case change == interpret.Labels && !k.is("discovery", "EndpointSlice"),
		change == interpret.Annotations && !k.is("apps", "Deployment"),
		change == interpret.Status && k.hasSubresource:
		return interpret.Stays
	}
	return interpret.MayRise
}

func (k kind) keepsNoGeneration() bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(kindList, "\r", ""), "\n"), k.folder+" "+k.name)
}
