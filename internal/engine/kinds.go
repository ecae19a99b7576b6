package engine

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/kindcheck"
	"github.com/quietwatch/quietwatch/internal/object"
)

// CheckKind returns the mistakes in the watch's rule that its kind makes certain. It is called once, at set-up.
func (w *Watch) CheckKind() error {
	parts := append([]predicate.Predicate{w.Rule.Change}, w.Rule.Filters...)
	if w.Rule.Where != nil {
		parts = append(parts, *w.Rule.Where)
	}
	w.undecided = kindcheck.Join(parts...)
	return errors.Join(w.checkKind(w.Object)...)
}

// warnOfKind logs the mistakes that only an object shows, such as the first one of a kind that was absent at set-up.
// It is called on the watch's goroutine.
func (w *Watch) warnOfKind(obj client.Object) {
	if w.undecided == (kindcheck.Checks{}) {
		return
	}
	for _, mistake := range w.checkKind(obj) {
		w.log().Info("Warning: "+mistake.Error()+". This is logged once", "watch", w.Name)
	}
}

func (w *Watch) checkKind(obj client.Object) (mistakes []error) {
	mistakes, w.undecided = kindcheck.Run(w.undecided, kindcheck.Kind{
		Object: obj, Typed: object.InformerKey{Kind: w.Kind}.New(w.cluster.GetScheme()),
		Namespaced: func() (bool, error) { return apiutil.IsGVKNamespaced(w.Kind, w.cluster.GetRESTMapper()) },
	})
	return mistakes
}
