// Package report reports what happened to an object, as a Kubernetes Event and in the log.
package report

import (
	"context"
	"strings"

	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// maxNote is the API server's limit, in bytes.
const maxNote = 1024

// Event is a Kubernetes Event.
type Event struct{ Type, Reason, Action, Note string }

// Send records the event and logs it. The log has the whole note, and it also works in a namespace that is being
// deleted, where the API server refuses events.
func (e Event) Send(ctx context.Context, recorder events.EventRecorder, obj client.Object) {
	log.FromContext(ctx).Info(e.Note, "type", e.Type, "reason", e.Reason, "object", client.ObjectKeyFromObject(obj))
	note := strings.ToValidUTF8(e.Note, "?")
	if len(note) > maxNote {
		const more = "... (the log has the rest)"
		note = strings.ToValidUTF8(note[:maxNote-len(more)], "") + more
	}
	recorder.Eventf(obj, nil, e.Type, e.Reason, e.Action, "%s", note)
}
