package external

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// record is what an object knows of its resource.
//
// It moves between these states:
//
//	none    -> pending  before Create
//	pending -> created  Create or Find gives the id, or a person sets the name
//	pending -> none     Create is rejected, or a person removes the attempt
//	pending -> pending  nothing is found within the lag, so there is a new attempt
//	created -> none     the resource is missing for the lag
//	created -> adopted  a person sets another name, or removes the attempt
type record struct{ attempt, name, created string }

func (r record) empty() bool { return r == record{} }

// pending reports whether the outcome of the attempt is not confirmed.
func (r record) pending() bool { return r.attempt != "" && r.created == "" }

// claimed reports whether a person has named what the attempt created, and nothing has confirmed that yet.
func (r record) claimed() bool { return r.pending() && r.name != "" }

// confirmed takes a claim at its word.
func (r record) confirmed() record {
	if r.claimed() {
		r.created = r.name
	}
	return r
}

func (r record) adopted() bool { return r.name != r.created }

// marker is the value of an annotation that no command of a person's removes. If it is still there, a missing attempt
// or name was removed on purpose. Once a resource is created, created-name does that job.
func (r record) marker() string {
	if r.created != "" {
		return ""
	}
	return cmp.Or(r.attempt, r.name)
}

const (
	maxGivenUp = 8
	// maxLosses is the loss at which the annotations are no longer restored.
	maxLosses = 2
)

// backup is the copy of the record that outlives the annotations, in the status and in memory.
type backup struct {
	record
	givenUp []string // attempts whose resource may still appear, oldest first
	orphan  bool     // the deletion policy, since a loss of that must not destroy the resource
	losses  int      // of the annotations
	serial  int      // counts its changes in the status
}

func (b backup) equal(other backup) bool {
	return b.record == other.record && slices.Equal(b.givenUp, other.givenUp) && b.orphan == other.orphan &&
		b.losses == other.losses
}

// with returns the backup for another record. An attempt that leaves it with an unknown outcome is given up.
func (b backup) with(r record) backup {
	if b.pending() && b.attempt != r.attempt && !isUntraceable(b.attempt) {
		b = b.givingUp(b.attempt)
	}
	b.record = r
	return b.without(r.attempt)
}

func (b backup) givingUp(attempt string) backup {
	b.givenUp = append(slices.Clone(b.givenUp[max(len(b.givenUp)+1-maxGivenUp, 0):]), attempt)
	return b
}

// without returns the backup with one attempt fewer to look for.
func (b backup) without(attempt string) backup {
	if slices.Contains(b.givenUp, attempt) {
		b.givenUp = slices.DeleteFunc(slices.Clone(b.givenUp), func(each string) bool { return each == attempt })
	}
	return b
}

func attemptOf(obj client.Object, digits []byte) string {
	return string(obj.GetUID()) + "-" + hex.EncodeToString(digits[:8])
}

func isOwn(obj client.Object, attempt string) bool {
	return strings.HasPrefix(attempt, string(obj.GetUID())+"-")
}

func newAttempt(obj client.Object) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return attemptOf(obj, random[:])
}

// firstAttempt follows from the object, so a guard can look for its resource even if nothing records it.
func (f *format) firstAttempt(obj client.Object) string {
	sum := sha256.Sum256([]byte(string(obj.GetUID()) + f.attemptKey))
	return attemptOf(obj, sum[:])
}

// untraceableAttempt stands for one of which only signs remain. Nothing can find or repeat it.
func untraceableAttempt(obj client.Object) string { return attemptOf(obj, make([]byte, 8)) }

func isUntraceable(attempt string) bool { return strings.HasSuffix(attempt, "-0000000000000000") }
