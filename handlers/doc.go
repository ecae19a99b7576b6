// Package handlers says whom a change concerns. Each handler is a controller-runtime event handler, and works
// with the upstream builder or this module's.
//
// A [Reference] declares once how one kind points at another; the index, the look-up and the mapping follow
// from it. Updates map both the old and the new object. A look-up that fails is retried in the background until
// it works or the controller stops. Events of the first list and of resyncs keep their low priority.
//
// Functions given to this package receive the cache's own objects, and must not change them.
package handlers
