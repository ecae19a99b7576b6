// Package external creates a resource outside the cluster exactly once, through crashes, lost replies and
// outages of the API server.
//
// [NewReconciler] returns a complete reconciler. If you have your own, call a [Guard] from it. Both store a unique
// attempt on the object before they call Create, and store the resource's id afterwards. If an object has an attempt
// but no id, the outcome is unknown. A [Finder] can resolve that. So can a repeated Create, if that is safe (see
// [WithDeterministicExternalName]). Otherwise a person must resolve it.
//
// They keep a copy of this record in the condition quietwatch.dev/Recorded, so that the loss of the annotations creates
// no second resource. These are the annotations, unless you use [WithName]:
//
//	quietwatch.dev/create-attempt   the object's UID, a dash and 16 hexadecimal digits
//	quietwatch.dev/external-name    the resource's id; set it beforehand to adopt one
//	quietwatch.dev/created-name     the id that the attempt produced
//	quietwatch.dev/recorded        the attempt or an adopted id; it tells a person's edit from a loss
//	quietwatch.dev/deletion-policy  "delete" or "orphan"; you may set it
package external
