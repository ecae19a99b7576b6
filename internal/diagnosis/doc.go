// Package diagnosis finds the signs of a reconciler that wastes writes or cannot come to rest. It decides from the
// facts that it is given and the clock, and changes no behaviour. docs/troubleshooting.md describes its rules for
// users.
//
// These look like such signs, and are not reported:
//
//   - A timestamp or a message is renewed only by polls and retries, or a rule drops the event of that write.
//   - A list is reordered while the request's own spec has changed.
//   - The controller clears a field of its own object that a person sets as a command, or undoes an audit's edit.
//   - The server fills in a default, or merges the lists of an apply or a strategic merge patch.
//   - An Update carries a changed status, or a write of the status carries other changes. A later write often stores
//     them.
//   - The reconcile asks for a requeue or creates the missing object itself, or the request's object owns that one.
package diagnosis
