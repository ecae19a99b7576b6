package intercept

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
)

// recording holds a patch as it went over the wire, for the calls whose arguments do not show it. The client of
// controller-runtime v0.23 discards the reply to a typed apply configuration, and later ones overwrite that
// configuration. The reply to a patch of the scale subresource does not fit the caller's object.
type recording struct {
	request func() (io.ReadCloser, error) // nil if a user's NewClient has an HTTP client of its own
	reply   bytes.Buffer
}

type recordingKey struct{}

func (r *recording) into(ctx context.Context) context.Context {
	return context.WithValue(ctx, recordingKey{}, r)
}

func (r *recording) sent() ([]byte, error) {
	body, err := r.request()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

// recorder fills the recording in a request's context.
type recorder struct{ next http.RoundTripper }

func withRecorder(c *http.Client) *http.Client {
	if c == nil {
		return nil
	}
	recording := *c
	recording.Transport = recorder{cmp.Or(c.Transport, http.DefaultTransport)}
	return &recording
}

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if into, ok := req.Context().Value(recordingKey{}).(*recording); ok && err == nil && req.Method == http.MethodPatch {
		into.request = req.GetBody
		into.reply.Reset() // The client may have tried before.
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, &into.reply), resp.Body}
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the connection beneath.
func (r recorder) WrappedRoundTripper() http.RoundTripper { return r.next }
