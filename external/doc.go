// Package external creates a resource outside the cluster exactly once, through crashes, lost replies and
// outages of the API server.
//
// A [Guard] is for a reconciler of your own, and [NewReconciler] is a whole one. Both store a unique attempt on
// the object before Create, and the id after it. An attempt with no id has an unknown outcome, which is resolved
// by a [Finder], by repeating Create where that is safe ([WithDeterministicExternalName]), or by a person.
//
// They use these annotations:
//
//	quietwatch.dev/create-attempt   the object's UID, a dash and 16 hexadecimal digits
//	quietwatch.dev/external-name    the resource's id; set it beforehand to adopt one
//	quietwatch.dev/created-name     the id that the attempt produced
//	quietwatch.dev/deletion-policy  delete or orphan; yours to set
package external
