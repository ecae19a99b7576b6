// Package audit edits objects one field at a time, to find the changes that an operator misses.
//
// # The edits
//
// Each field is removed, and is also edited:
//
//   - A bool or a number gets the opposite, or a number near it.
//   - A string gets the first of these that the server accepts: its opposite (on, True, enabled), a later time, another
//     digit, another letter. The name of an audited object also becomes that of another one.
//   - An enum gets each value that the server's refusal offers, up to eight.
//   - A map gets the new key quietwatch-audit, and a list of plain values gets a new element.
//
// The field immutable, a condition's type and timestamps, and values that the Go type cannot hold are not edited. Nor
// is anything below a field that the API server calls immutable.
//
// # How it stays sound
//
//   - A reconcile that only writes back the edited status of its own object has not missed anything.
//   - Requeues are held, damping and debounce are off, and retries run without their backoff. The requeues of a forced
//     reconcile are followed twice.
//   - An edit that finds something is repeated, within one second of the clock if it fits. A finding that does not show
//     again is dropped.
//   - After each edit, the audit holds all reconciles, and undoes what the operator has left. It deletes extra children
//     whatever their finalizers, creates deleted ones again with a new UID, and removes the revisions and claims of a
//     stand-in. If a status named its object's generation before, it does so again.
//   - It then compares the cluster with what it was. It ignores noise, restless fields, generations, times, what the
//     API server assigns, and a field that gets yet another value when the edit is repeated. Any other difference makes
//     the edit irreversible, and so does a request that keeps failing from then on.
package audit
