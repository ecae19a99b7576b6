package external

import (
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// These names are stored on objects, so no later release changes them. See [WithName] for those of a named record.
const (
	// ExternalNameAnnotation holds the id of the outside resource. Set it beforehand to adopt one that exists.
	//
	// It is absent if another writer keeps removing it. If your code needs the id, let Observe put it in the status.
	ExternalNameAnnotation = "quietwatch.dev/external-name"
	// CreateAttemptAnnotation holds the attempt that is passed to Create. If the outcome of the attempt is unknown and
	// the resource does not exist, remove this annotation to try again.
	CreateAttemptAnnotation = "quietwatch.dev/create-attempt"
	// DeletionPolicyAnnotation is yours to set, to "delete" or "orphan". It says what happens to the outside resource
	// when the object is deleted.
	DeletionPolicyAnnotation = "quietwatch.dev/deletion-policy"
	// Finalizer keeps an object of [NewReconciler] until its outside resource has been dealt with.
	Finalizer = "quietwatch.dev/external-resource"

	createdAnnotation = "quietwatch.dev/created-name"
	markerAnnotation  = "quietwatch.dev/recorded"
)

// format holds the names under which one guard or reconciler stores things on an object.
type format struct {
	attemptKey, nameKey, createdKey, markerKey, policyKey string
	finalizer                                             string
	readyType, syncedType, recordType                     string
}

// With 40 characters, the longest key stays within the 63 that Kubernetes allows after the slash.
var validName = regexp.MustCompile(`^[A-Za-z](?:[A-Za-z0-9-]{0,38}[A-Za-z0-9])?$`)

func formatFor(name string) (format, error) {
	if name != "" && !validName.MatchString(name) {
		return format{}, fmt.Errorf("the name %.60q must begin with a letter, end with a letter or a digit, and have "+
			"at most 40 letters, digits and dashes", name)
	}
	key := func(unnamed string) string {
		if name == "" {
			return unnamed
		}
		return object.OwnPrefix + name + "." + strings.TrimPrefix(unnamed, object.OwnPrefix)
	}
	var title string
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '-' }) {
		title += strings.ToUpper(word[:1]) + word[1:]
	}
	return format{
		attemptKey: key(CreateAttemptAnnotation), nameKey: key(ExternalNameAnnotation), createdKey: key(createdAnnotation),
		markerKey: key(markerAnnotation), policyKey: key(DeletionPolicyAnnotation), finalizer: key(Finalizer),
		readyType: title + ConditionReady, syncedType: title + ConditionSynced,
		recordType: object.OwnPrefix + title + "Recorded",
	}, nil
}

// isAttemptKey reports whether an annotation changes with each attempt, under any name.
func isAttemptKey(key string) bool {
	key, own := strings.CutPrefix(key, object.OwnPrefix)
	unnamed := object.OwnPrefix + key[strings.LastIndex(key, ".")+1:]
	return own && (unnamed == CreateAttemptAnnotation || unnamed == markerAnnotation)
}

func annotation(obj client.Object, key string) string {
	return strings.TrimSpace(obj.GetAnnotations()[key])
}

// annotatedPolicy returns the deletion policy in lower case, or "".
func (f *format) annotatedPolicy(obj client.Object) string {
	return strings.ToLower(annotation(obj, f.policyKey))
}

const (
	policyDelete = "delete"
	policyOrphan = "orphan"
)
