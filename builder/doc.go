// Package builder builds controllers that are quiet by default. It is called like controller-runtime's
// builder: moving a controller means changing an import and the constructor.
//
// Each watch has a rule that says which updates wake the controller. Lifecycle events always do.
//
//	For                               predicates.DesiredStateChanged(): its status is the controller's output
//	Owns, Watches, WatchesReferenced  predicates.AnythingChanged(): their status is its input
//	WatchesRawSource                  untouched
//
// A controller that acts on a status that someone else writes on its For object, or that steps through phases
// by writing its own, says When(predicates.AnythingChanged()).
//
// Pass the manager's options through [Instrument], so that the builder can guard against the races that any
// filter of events brings.
package builder
