// Package explore runs a scenario once for each fault that can strike one of the operator's writes, and compares what
// results with runs that had no fault. docs/explore.md describes it for users.
//
// The start of the operator counts as a first step. A dry run tells whether a request is the write to strike. After the
// fault, the horizon begins again, up to five times, while requeues still change something. A new difference must show
// in a second trial, and not in two more runs without a fault.
//
// These are divergences: an object or a field that differs, a request that now keeps failing, a panic, an operator that
// does not settle, and an object that was not replaced as it is without a fault, or was deleted more often. The
// operator may take back an object with a fixed name that it made in the same step.
//
// The comparison leaves out what differs between correct runs:
//
//   - UIDs and addresses stand for their objects. Versions, generations, managedFields, node ports, Events and the
//     order of lists are ignored. An observedGeneration is only current or behind, and a time is only present or
//     absent.
//   - A value that varies must only be present. Random values that were always equal to each other must stay equal, as
//     the copies of a password must. Objects with generated or random names are compared as a group.
//   - The status of workloads is ignored, and so are their Pods and revisions unless the operator writes them.
package explore
