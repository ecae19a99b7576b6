// Package testproxy puts a loopback proxy before an API server, so that a test can delay, hold and expire
// watches, and answer requests itself.
package testproxy

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strconv"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/quietwatch/quietwatch/internal/fault"
)

// Proxy forwards every request with the credentials that it was started with.
type Proxy struct {
	// Config points at the proxy.
	Config *rest.Config

	server  *httptest.Server
	reverse *httputil.ReverseProxy
	cancel  context.CancelFunc

	mu        sync.Mutex
	delay     time.Duration
	holds     int
	changed   chan struct{} // closed and replaced when delay or holds changes
	streams   map[*stream]struct{}
	intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

// Start starts a proxy for the API server of cfg.
func Start(cfg *rest.Config) (*Proxy, error) {
	target, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("testproxy: %w", err)
	}
	transport, err := rest.TransportFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("testproxy: %w", err)
	}
	p := &Proxy{changed: make(chan struct{}), streams: map[*stream]struct{}{}}
	p.reverse = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // clients hang up all the time
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	p.server.Start()
	p.Config = &rest.Config{Host: p.server.URL, QPS: 1000, Burst: 2000}
	return p, nil
}

// Close ends every request and stops the proxy.
func (p *Proxy) Close() {
	p.cancel()
	p.server.CloseClientConnections()
	p.server.Close()
}

// Intercept gives every later request to handle, which may pass it on to next. Nil clears it.
func (p *Proxy) Intercept(handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	p.change(func() { p.intercept = handle })
}

// Strike makes a handler for Intercept from a fault. It must not pass a watch on.
func Strike(strike fault.Fault) func(w http.ResponseWriter, r *http.Request, next http.Handler) {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		resp, err := strike(r, fault.Transport(func(r *http.Request) (*http.Response, error) {
			recorder := httptest.NewRecorder()
			next.ServeHTTP(recorder, r)
			return recorder.Result(), nil
		}))
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer resp.Body.Close() //nolint:errcheck // It is in memory.
		maps.Copy(w.Header(), resp.Header)
		w.WriteHeader(resp.StatusCode)
		_, _ = io.Copy(w, resp.Body) // The client may have hung up.
	}
}

// DelayWatches makes each watch event arrive d after the server sent it, those already on their way included.
// Events do not wait for each other: this is latency, not a limit on throughput.
func (p *Proxy) DelayWatches(d time.Duration) {
	p.change(func() { p.delay = d })
}

// HoldWatches keeps back the events of all watches, present and future, until release is called. Calling release
// twice is harmless.
func (p *Proxy) HoldWatches() (release func()) {
	p.change(func() { p.holds++ })
	return sync.OnceFunc(func() { p.change(func() { p.holds-- }) })
}

// ExpireWatches ends every open watch with 410 Gone, and discards the events that it held. It returns once their
// clients have hung up. An informer then lists again, after a backoff of a second or two.
func (p *Proxy) ExpireWatches() {
	p.mu.Lock()
	streams := p.streams
	p.streams = map[*stream]struct{}{}
	p.mu.Unlock()
	for s := range streams {
		close(s.expired)
	}
	for s := range streams {
		<-s.ended
	}
}

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	intercept := p.intercept
	p.mu.Unlock()
	if intercept != nil {
		intercept(w, r, http.HandlerFunc(p.forward))
		return
	}
	p.forward(w, r)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	if isWatch, _ := strconv.ParseBool(r.URL.Query().Get("watch")); isWatch {
		p.forwardWatch(w, r)
		return
	}
	p.reverse.ServeHTTP(w, r)
}
