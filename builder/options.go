package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/predicates"
)

// ForOption configures For.
type ForOption interface{ applyToFor(*settings) }

// OwnsOption configures Owns.
type OwnsOption interface{ applyToOwns(*settings) }

// WatchesOption configures Watches, WatchesMetadata and WatchesReferenced.
type WatchesOption interface{ applyToWatches(*settings) }

// Option configures any watch.
type Option interface {
	ForOption
	OwnsOption
	WatchesOption
}

// settings is what the options of one watch said.
type settings struct {
	when       [][]predicate.Predicate // one list for each When
	predicates [][]predicate.Predicate // one list for each WithPredicates
	where      []predicates.Scope

	loud, onlyMetadata, everyOwner bool
	optional, ignoreOwnWrites      bool
	retiring                       bool
	nilOption                      bool
}

type option func(*settings)

func (o option) applyToFor(s *settings)     { o(s) }
func (o option) applyToOwns(s *settings)    { o(s) }
func (o option) applyToWatches(s *settings) { o(s) }

func gather[O comparable](opts []O, apply func(O, *settings)) (s settings) {
	var none O
	for _, o := range opts {
		if o == none {
			s.nilOption = true
		} else {
			apply(o, &s)
		}
	}
	return s
}

// When replaces the watch's default rule: any of these changes wakes, as lifecycle events always do.
// Given twice, either passes.
func When(changes ...predicate.Predicate) Option {
	return option(func(s *settings) { s.when = append(s.when, changes) })
}

// Where limits the watch to objects in all of the scopes, and keeps its rule. It applies first, to lifecycle
// events too. An object that enters or leaves always wakes.
//
// It filters its own watch only: another watch can still enqueue an object outside it.
func Where(scopes ...predicates.Scope) Option {
	return option(func(s *settings) { s.where = append(s.where, scopes...) })
}

// Loud passes every event, as the upstream builder does. It cannot stand beside [When].
func Loud() Option {
	return option(func(s *settings) { s.loud = true })
}

// Optional lets the manager start although the kind's CRD is absent. The watch begins within seconds of its
// arrival, and on Owns that wakes every owner once, so that it can make its children. It needs no right to read CRDs.
//
// With [Instrument], the owners also wake when a CRD that was removed returns.
//
// While the kind is absent, the watch asks the API server's discovery for it every two seconds.
func Optional() Option {
	return option(func(s *settings) { s.optional = true })
}

// WithPredicates means what it does upstream: all must pass, on every type of event. It replaces the watch's
// default rule, and may be given once.
//
// On For, a change of a quietwatch.dev/ annotation or of a reference wakes whatever the predicates say of that update.
// But an object that they refuse as a create, a delete and a generic event alike belongs to another controller, and
// no annotation or reference wakes it.
func WithPredicates(predicates ...predicate.Predicate) Option {
	return option(func(s *settings) { s.predicates = append(s.predicates, predicates) })
}

var (
	// OnlyMetadata watches and caches only the objects' metadata.
	//
	// A rule that needs to see more passes every update.
	OnlyMetadata Option = option(func(s *settings) { s.onlyMetadata = true })

	// MatchEveryOwner makes Owns wake every owner of the For kind, and not only the controlling one.
	MatchEveryOwner OwnsOption = option(func(s *settings) { s.everyOwner = true })
)
