// Package explain shows why a reconcile happened, in a controller from this module's builder, and what is wrong with a
// reconciler that does not come to rest.
//
// [Diagnoses] returns the problems that the library has found. [Causes] returns the reasons during the reconcile, and
// the reconcile's logger prints them at V(1). [Handler] serves a page about all the controllers of a manager. They show
// field paths but never values, because watched objects include Secrets.
//
// # Terms
//
//   - To wake a controller is to put a request in its queue.
//   - A rule decides which updates of one watch wake the controller.
//   - Noise is a change that does not alter an object's meaning: resourceVersion, managedFields, apiVersion, kind, and
//     the order and timestamps of status.conditions.
package explain
