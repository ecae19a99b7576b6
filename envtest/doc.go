// Package envtest runs an operator against a real kube-apiserver, and tells which controllers a change woke. It works
// with any controller, whichever builder made it. Nothing sleeps: the harness proves from the API server's revisions
// that no event is still on its way.
//
// [Start] starts the server, and [NewOperator] makes a manager to set controllers up on. [Operator.During] makes a
// change and returns every reconcile that followed:
//
//	Expect(op.During(ctx, func() error { return env.Client.Create(ctx, unrelated) })).To(envtest.BeQuiet())
//
// [Operator.Audit] finds missing watches, and [Environment.Explore] finds what a crash leaves behind. The [manual] has
// the limits of the harness.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/testing.md
package envtest
