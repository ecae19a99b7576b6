package testproxy

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	backlog       = 1 << 14 // events that one watch holds before the server is made to wait
	hangUpTimeout = 2 * time.Second
	goneEvent     = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure",` +
		`"message":"too old resource version","reason":"Expired","code":410}}` + "\n"
)

// stream is the body of one watch, as its client gets it.
type stream struct {
	proxy   *Proxy
	expired chan struct{}
	ended   chan struct{}
}

type event struct {
	line []byte
	sent time.Time
}

func (p *Proxy) forwardWatch(w http.ResponseWriter, r *http.Request) {
	s := &stream{proxy: p, expired: make(chan struct{}), ended: make(chan struct{})}
	p.change(func() { p.streams[s] = struct{}{} })
	defer close(s.ended)
	defer p.change(func() { delete(p.streams, s) })

	// Plain JSON has one event a line, so an event can be added or dropped whole.
	r = r.Clone(r.Context())
	r.Header.Set("Accept", strings.ReplaceAll(r.Header.Get("Accept"), "vnd.kubernetes.protobuf", "json"))
	r.Header.Del("Accept-Encoding")

	reverse := *p.reverse
	reverse.ModifyResponse = func(resp *http.Response) error {
		if resp.StatusCode == http.StatusOK {
			events := read(r.Context(), resp.Body)
			body, client := io.Pipe()
			resp.Body = body
			go func() { client.CloseWithError(s.deliver(r.Context(), events, client)) }()
		}
		return nil
	}
	reverse.ServeHTTP(w, r)
}

func read(ctx context.Context, body io.ReadCloser) <-chan event {
	events := make(chan event, backlog)
	go func() {
		defer close(events)
		defer body.Close() //nolint:errcheck // Nothing is written to it.
		for lines := bufio.NewReader(body); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			select {
			case events <- event{line: line, sent: time.Now()}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events
}

func (s *stream) deliver(ctx context.Context, events <-chan event, client io.Writer) error {
	var next *event
	for {
		s.proxy.mu.Lock()
		delay, held, changed := s.proxy.delay, s.proxy.holds > 0, s.proxy.changed
		s.proxy.mu.Unlock()

		var due <-chan time.Time
		incoming := events
		if next != nil {
			incoming = nil
			if !held {
				due = time.After(time.Until(next.sent.Add(delay)))
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.expired:
			return expire(ctx, client)
		case <-changed:
		case received, open := <-incoming:
			if !open {
				return nil
			}
			next = &received
		case <-due:
			if _, err := client.Write(next.line); err != nil {
				return err
			}
			next = nil
		}
	}
}

func expire(ctx context.Context, client io.Writer) error {
	if _, err := io.WriteString(client, goneEvent); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(hangUpTimeout):
	}
	return nil
}
