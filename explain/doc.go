// Package explain says why a reconcile ran, in a controller from this module's builder.
//
// [Causes] answers within the reconcile, whose logger prints the same at V(1). [Handler] serves a page for all
// of a manager's controllers. Both give paths and never values, since watched objects include Secrets.
package explain
