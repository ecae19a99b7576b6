package testproxy

import (
	"bufio"
	"context"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type arrival struct {
	line  string
	after time.Duration
}

// watch sends one event at once and one 100 ms later, and returns what the client got within a minute.
func watch(t *testing.T, p *Proxy) (arrivals []arrival) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	began := time.Now()
	body, server := io.Pipe()
	go func() {
		_, _ = io.WriteString(server, "first\n")
		time.Sleep(100 * time.Millisecond)
		_, _ = io.WriteString(server, "second\n")
		_ = server.Close()
	}()

	s := &stream{proxy: p, expired: make(chan struct{}), ended: make(chan struct{})}
	p.change(func() { p.streams[s] = struct{}{} })
	defer close(s.ended)
	received, client := io.Pipe()
	go func() { client.CloseWithError(s.deliver(ctx, read(ctx, body), client)) }()
	for lines := bufio.NewScanner(received); lines.Scan(); {
		arrivals = append(arrivals, arrival{lines.Text() + "\n", time.Since(began)})
	}
	return arrivals
}

func TestWhenEventsArrive(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		arrange func(*Proxy)
		want    []arrival
	}{
		"untouched": {func(*Proxy) {}, []arrival{{"first\n", 0}, {"second\n", 100 * ms}}},
		"delayed, each by the same": {
			func(p *Proxy) { p.DelayWatches(time.Second) },
			[]arrival{{"first\n", 1000 * ms}, {"second\n", 1100 * ms}},
		},
		"delay lifted on the way": {
			func(p *Proxy) {
				p.DelayWatches(time.Hour)
				time.AfterFunc(500*ms, func() { p.DelayWatches(0) })
			},
			[]arrival{{"first\n", 500 * ms}, {"second\n", 500 * ms}},
		},
		"held until the last release": {
			func(p *Proxy) {
				early := p.HoldWatches()
				time.AfterFunc(700*ms, p.HoldWatches())
				early()
				early()
			},
			[]arrival{{"first\n", 700 * ms}, {"second\n", 700 * ms}},
		},
		"held, then expired": {
			func(p *Proxy) {
				p.HoldWatches()
				time.AfterFunc(500*ms, p.ExpireWatches)
			},
			[]arrival{{goneEvent, 500 * ms}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := &Proxy{changed: make(chan struct{}), streams: map[*stream]struct{}{}}
				test.arrange(p)
				if got := watch(t, p); !slices.Equal(got, test.want) {
					t.Errorf("got %v, want %v", got, test.want)
				}
			})
		})
	}
}
