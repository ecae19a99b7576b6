package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/predicates"
)

// ForOption configures [Builder.For]. Every [Option] is a ForOption.
type ForOption interface{ applyToFor(*settings) }

// OwnsOption configures [Builder.Owns]. Every [Option] is an OwnsOption, and so is [MatchEveryOwner].
type OwnsOption interface{ applyToOwns(*settings) }

// WatchesOption configures Watches, WatchesMetadata, WatchesReferenced and [Source]. Every [Option] is a WatchesOption.
type WatchesOption interface{ applyToWatches(*settings) }

// Option configures any watch.
type Option interface {
	ForOption
	OwnsOption
	WatchesOption
}

// settings holds the options of one watch.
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

// When gives the watch a rule. An update wakes the controller at once if any of these changes passes it, and so does
// every lifecycle event. Other updates are dropped. If you pass When twice, the changes of both calls count.
func When(changes ...predicate.Predicate) Option {
	return option(func(s *settings) { s.when = append(s.when, changes) })
}

// Where limits the watch to the objects that are in all of the scopes. The watch keeps its rule. The scopes are checked
// before the rule, and also for lifecycle events. An update that moves an object into or out of the scopes passes
// regardless of the rule.
//
// Where filters only its own watch. Owns and Watches can still enqueue a For object that is outside the scopes, but
// references, tracked reads and drift polls do not.
func Where(scopes ...predicates.Scope) Option {
	return option(func(s *settings) { s.where = append(s.where, scopes...) })
}

// Loud makes every event wake the controller at once, as with controller-runtime's builder. [Where] and
// predicates still apply. You cannot combine Loud with [When].
func Loud() Option {
	return option(func(s *settings) { s.loud = true })
}

// Optional lets the manager start even if the kind's CRD is not installed. The watch asks the discovery API every two
// seconds, which needs no permission, and begins when the kind is served. On Owns, every owner is then woken once, so
// that it can create its children. The same happens when the middle kind of a reference arrives.
//
// With [Instrument], the owners are also woken when a CRD is removed and then installed again.
func Optional() Option {
	return option(func(s *settings) { s.optional = true })
}

// WithPredicates works as in controller-runtime: all the predicates must pass, for every type of event. Without
// [Builder.Adaptive], nothing that they pass is postponed. You may pass it only once for each watch.
//
// On For, an update that changes a quietwatch.dev/ annotation or a reference wakes the controller even if the
// predicates reject that update. There is one exception. If the predicates reject an object in create, delete and
// generic events alike, it is assumed to be paused or to belong to another controller, and the library never wakes it.
func WithPredicates(predicates ...predicate.Predicate) Option {
	return option(func(s *settings) { s.predicates = append(s.predicates, predicates) })
}

var (
	// OnlyMetadata watches and caches only the metadata of the objects.
	//
	// A rule that needs other fields then passes every update.
	OnlyMetadata Option = option(func(s *settings) { s.onlyMetadata = true })

	// MatchEveryOwner makes Owns wake every owner of the For kind, and not only the controlling one.
	MatchEveryOwner OwnsOption = option(func(s *settings) { s.everyOwner = true })
)
