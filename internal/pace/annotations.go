package pace

import (
	"context"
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

// wishes are what an object's annotations ask for.
type wishes struct {
	paused bool
	drift  time.Duration // 0 if it does not say
}

// Holds reports whether the request's object is paused, and then remembers that it is owed a run.
func (p *Pacer) Holds(ctx context.Context, request reconcile.Request) bool {
	if !paused(p.annotated(ctx, request)) {
		return false
	}
	p.update(request, func(s *state) { s.held = true })
	return paused(p.annotated(ctx, request)) // The pause may have ended before that was noted.
}

// Resumes reports whether an update ends a pause in which a wake was dropped.
func (p *Pacer) Resumes(before, after client.Object) (held bool) {
	if p.AllowAnnotations && paused(before) && !paused(after) {
		request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(after)}
		p.update(request, func(s *state) { held, s.held = s.held, false })
	}
	return held
}

func paused(obj client.Object) bool {
	if obj == nil {
		return false
	}
	asked, _ := read(obj.GetAnnotations())
	return asked.paused
}

func (p *Pacer) annotated(ctx context.Context, request reconcile.Request) client.Object {
	if !p.AllowAnnotations || p.Object == nil {
		return nil
	}
	return p.Object(ctx, request)
}

// annotationsOf also reports bad values, each once.
func (p *Pacer) annotationsOf(ctx context.Context, request reconcile.Request) wishes {
	if !p.AllowAnnotations {
		return wishes{}
	}
	var asked wishes
	var bad uint32
	var err error
	obj := p.annotated(ctx, request)
	if obj != nil {
		all := obj.GetAnnotations()
		if asked, err = read(all); err != nil {
			bad = crc32.ChecksumIEEE(fmt.Append(nil, obj.GetUID(), all[driftAnnotation], all[pausedAnnotation])) | 1
		}
	}
	known := false
	p.update(request, func(s *state) { known, s.reported = s.reported == bad, bad })
	if err != nil && !known {
		p.Warn(obj, err.Error())
	}
	return asked
}

func read(annotations map[string]string) (asked wishes, err error) {
	value := func(key string) string { return strings.ToLower(strings.TrimSpace(annotations[key])) }
	if text := value(pausedAnnotation); text != "" {
		if asked.paused, err = boolean(text); err != nil {
			err = fmt.Errorf("annotation %s: %w; the object is not paused", pausedAnnotation, err)
		}
	}
	if text := value(driftAnnotation); text != "" {
		d, bad := orNever(pause)(text)
		if bad == nil && d != never && d < time.Second {
			bad = errors.New("it is below a second")
		}
		if bad != nil {
			return asked, errors.Join(err, fmt.Errorf("annotation %s: %w; the controller's interval applies",
				driftAnnotation, bad))
		}
		asked.drift = d
	}
	return asked, err
}
