// Package postpone decides how long an update may wait, from the facts that it is given and the clock.
// docs/postponing.md describes its rules for users. These rules decide which path gets the credit for work:
//
//   - All paths that a reconcile covers share the credit, unless some of them matter already. It then goes to those
//     that lead to work at least half as often as the best of them.
//   - A reconcile is no evidence if it fails, or if a requeue, a retry, the request's own write or an event without
//     paths also led to it. An update that cannot be postponed counts as such an event, unless ObserveOnly or the page
//     needs its paths.
//
// After work, a path's next change runs at once, but its interval does not start again from zero. A reconcile that
// fails does not end the row of a loop. An update of managedFields alone is one path of noise.
package postpone
