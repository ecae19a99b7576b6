package pace

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	driftAnnotation  = "quietwatch.dev/drift-interval"
	pausedAnnotation = "quietwatch.dev/paused"
)

// wishes holds the settings from an object's annotations.
type wishes struct {
	paused bool
	drift  time.Duration // 0 if it does not say
}

// Paused reports whether the annotations of obj, which may be nil, pause it.
func Paused(obj client.Object) bool {
	if obj == nil {
		return false
	}
	asked, _ := read(obj.GetAnnotations())
	return asked.paused
}

// annotationsOf reads the annotations of obj. It returns an error for invalid values only the first time it sees them.
func (p *Pacer) annotationsOf(request reconcile.Request, obj client.Object) (asked wishes, err error) {
	var bad uint32
	if obj != nil {
		all := obj.GetAnnotations()
		if asked, err = read(all); err != nil {
			bad = crc32.ChecksumIEEE(fmt.Append(nil, obj.GetUID(), all[driftAnnotation], all[pausedAnnotation])) | 1
		}
	}
	p.update(request, func(s *state) {
		if s.reported == bad {
			err = nil
		}
		s.reported = bad
	})
	return asked, err
}

func read(annotations map[string]string) (asked wishes, err error) {
	value := func(key string) string { return strings.ToLower(strings.TrimSpace(annotations[key])) }
	if text := value(pausedAnnotation); text != "" {
		if asked.paused, err = boolean(text); err != nil {
			err = fmt.Errorf("annotation %s: %w; the object is not paused", pausedAnnotation, err)
		}
	}
	if text := value(driftAnnotation); text != "" {
		d, bad := orNever(duration)(text)
		if bad == nil && d != never && d < ShortestDrift {
			bad = errors.New("the interval is below a second (use 1s or more, or never)")
		}
		if bad != nil {
			return asked, errors.Join(err, fmt.Errorf("annotation %s: %w; the controller's interval applies",
				driftAnnotation, bad))
		}
		asked.drift = d
	}
	return asked, err
}
