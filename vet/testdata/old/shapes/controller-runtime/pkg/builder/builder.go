package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

type Builder struct{}

type Option interface{}

func WithPredicates(...predicate.Predicate) Option { panic("a shape") }

func (b *Builder) Owns(any, ...Option) *Builder                            { return b }
func (b *Builder) WatchesRawSource(source.Source, any, ...Option) *Builder { return b }
func (b *Builder) WithEventFilter(predicate.Predicate) *Builder            { return b }
