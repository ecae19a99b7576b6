// Package envtest runs an operator against a real kube-apiserver, and tells which controllers a change woke.
//
// [Start] gets the binaries and starts the server. [NewOperator] makes a manager to set controllers up on.
// [Operator.During] makes a change and returns every reconcile that followed, for the Gomega matchers:
//
//	Expect(op.During(ctx, func() error { return env.Client.Create(ctx, unrelated) })).To(envtest.BeQuiet())
//
// [Operator.Advance] runs requeues and retries without waiting for them. [Operator.Audit] edits objects field by field,
// to find what a controller reads and does not watch. [Environment.Explore] breaks each write, to find what a crash
// leaves behind. A [StandIn] plays the controllers that a bare API server lacks.
//
// Nothing sleeps: the harness proves from the API server's revisions that no event is still on its way. It works
// with any controller, whichever builder made it. It cannot wait for channel sources, goroutines, other caches
// or other processes.
package envtest
