// Package snapshot remembers the state of the objects that have been written, and tells where two states differ in more
// than what the API server assigns.
package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Version is an object as it was at the start and as it is now. Either is nil if it was absent.
type Version struct {
	effect.Ref
	Original, Current *unstructured.Unstructured
	// Derived is true if only a stand-in is responsible for it, as for the Pods and revisions of a workload.
	Derived bool
}

// Snapshot is filled from the writes as they happen. The zero value is empty. It is safe for concurrent use.
type Snapshot struct {
	mu         sync.Mutex
	versions   map[effect.Ref]*Version                   // of those that were written since the start
	newest     map[effect.Ref]*unstructured.Unstructured // nil if it is absent
	stale      []effect.Ref                              // written since in another API version
	unreadKind string
}

// Note takes note of a write.
func (s *Snapshot) Note(w effect.Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.Err != nil {
		s.unreadKind = w.Kind.Kind
	}
	if w.Before == nil && w.After == nil || object.StoresNoState(w.Kind.GroupKind()) {
		return
	}
	for ref := range s.versions {
		if ref != w.Ref && ref.Key == w.Key && ref.Resource.GroupResource() == w.Resource.GroupResource() {
			if !slices.Contains(s.stale, ref) {
				s.stale = append(s.stale, ref)
			}
			return
		}
	}
	if s.versions == nil {
		s.versions = map[effect.Ref]*Version{}
	}
	if s.versions[w.Ref] == nil {
		derived := w.StandIn && (w.Before == nil || BelongsToWorkload(w.Before))
		s.versions[w.Ref] = &Version{Ref: w.Ref, Original: w.Before, Derived: derived}
	}
	// The replies to writes that overlap can come in any order.
	if known := s.newest[w.Ref]; known == nil || w.After == nil ||
		object.OrderOf(known.GetResourceVersion(), w.After.GetResourceVersion()) != object.Newer {
		s.set(w.Ref, w.After)
	}
}

// BelongsToWorkload reports whether one of Kubernetes' workloads controls the object.
func BelongsToWorkload(obj *unstructured.Unstructured) bool {
	owner := metav1.GetControllerOf(obj)
	return owner != nil && (strings.HasPrefix(owner.APIVersion, "apps/") || strings.HasPrefix(owner.APIVersion, "batch/"))
}

func (s *Snapshot) set(ref effect.Ref, obj *unstructured.Unstructured) {
	if s.newest == nil {
		s.newest = map[effect.Ref]*unstructured.Unstructured{}
	}
	s.newest[ref] = obj
}

// Read takes note of an object that has been read, or found absent.
func (s *Snapshot) Read(ref effect.Ref, obj *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set(ref, obj)
}

// Latest returns the object as it was last written or read, or nil.
func (s *Snapshot) Latest(ref effect.Ref) *unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest[ref]
}

// TakeStale returns the objects that must be read again, because they were written in another API version.
func (s *Snapshot) TakeStale() (stale []effect.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stale, s.stale = s.stale, nil
	return stale
}

// Unread returns a kind that was written and could not be read, or "".
func (s *Snapshot) Unread() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unreadKind
}

// Restart takes the present state for the original one.
func (s *Snapshot) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.versions)
}

// Versions returns the objects that have been written since the start. An owner comes before its dependents.
func (s *Snapshot) Versions() (all Versions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, v := range s.versions {
		all = append(all, Version{ref, v.Original, s.newest[ref], v.Derived})
	}
	owners := func(v Version) int {
		if v.Original == nil {
			return 0
		}
		return len(v.Original.GetOwnerReferences())
	}
	slices.SortFunc(all, func(a, b Version) int {
		return cmp.Or(cmp.Compare(owners(a), owners(b)), cmp.Compare(a.Kind.Kind, b.Kind.Kind),
			effect.CompareKeys(a.Key, b.Key))
	})
	return all
}
