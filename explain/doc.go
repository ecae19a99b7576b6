// Package explain shows why a reconcile happened, in a controller from this module's builder, and what is wrong with a
// reconciler that does not come to rest.
//
// [Diagnoses] returns the problems that the library has found, [Causes] returns the reasons for the running reconcile,
// and [Handler] serves a page about all controllers. They show field paths but never values, because watched objects
// include Secrets. The [manual] says how to read them.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/troubleshooting.md
package explain
