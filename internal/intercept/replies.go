package intercept

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
)

// replyKey is the context key of the buffer that gets a copy of the reply.
type replyKey struct{}

// replyRecorder copies the replies to applies. The client of controller-runtime v0.23 discards the reply to a typed
// apply configuration, and a caller may rely on its configuration staying as it was.
type replyRecorder struct{ next http.RoundTripper }

func recordingReplies(c *http.Client) *http.Client {
	if c == nil {
		return nil
	}
	recording := *c
	recording.Transport = replyRecorder{cmp.Or(c.Transport, http.DefaultTransport)}
	return &recording
}

func (r replyRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if reply, ok := req.Context().Value(replyKey{}).(*bytes.Buffer); ok && err == nil && req.Method == http.MethodPatch {
		reply.Reset() // The client may have tried before.
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, reply), resp.Body}
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the connection beneath.
func (r replyRecorder) WrappedRoundTripper() http.RoundTripper { return r.next }
