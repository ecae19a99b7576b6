package builder

import (
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// requestLog is the logger of one reconcile, with upstream's fields. They are encoded when it is first used:
// that costs more than all else this library adds to a reconcile, and most quiet ones log nothing.
type requestLog struct {
	base    logr.Logger
	kind    string // "" with no For
	request reconcile.Request
	id      types.UID

	once   sync.Once
	fields logr.Logger
}

// logFrames is how many a requestLog puts between a caller and the real logger.
const logFrames = 2

func (l *requestLog) logger() logr.Logger {
	l.once.Do(func() {
		var pairs []any
		if l.kind != "" {
			pairs = append(pairs, l.kind, klog.KRef(l.request.Namespace, l.request.Name))
		}
		pairs = append(pairs, "namespace", l.request.Namespace, "name", l.request.Name)
		if l.id != "" {
			pairs = append(pairs, "reconcileID", l.id)
		}
		l.fields = l.base.WithValues(pairs...)
	})
	return l.fields
}

func (*requestLog) Init(logr.RuntimeInfo) {}

func (l *requestLog) Enabled(level int) bool { return l.base.V(level).Enabled() }

func (l *requestLog) Info(level int, msg string, pairs ...any) {
	l.logger().WithCallDepth(logFrames).V(level).Info(msg, pairs...)
}

func (l *requestLog) Error(err error, msg string, pairs ...any) {
	l.logger().WithCallDepth(logFrames).Error(err, msg, pairs...)
}

// WithValues waits only with the controller's own field: a user's value may change later.
func (l *requestLog) WithValues(pairs ...any) logr.LogSink {
	if len(pairs) == 0 {
		return l
	}
	if id, ok := pairs[len(pairs)-1].(types.UID); ok && len(pairs) == 2 && pairs[0] == "reconcileID" && l.id == "" {
		return &requestLog{base: l.base, kind: l.kind, request: l.request, id: id}
	}
	return l.logger().WithValues(pairs...).GetSink()
}

func (l *requestLog) WithName(name string) logr.LogSink { return l.logger().WithName(name).GetSink() }

func (l *requestLog) WithCallDepth(depth int) logr.LogSink {
	return l.logger().WithCallDepth(depth).GetSink()
}
