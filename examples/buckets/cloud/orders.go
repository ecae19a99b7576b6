package cloud

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"
)

func (s *server) create(w http.ResponseWriter, r *http.Request) {
	var order Order
	if !receive(w, r, &order) {
		return
	}
	s.mu.Lock()
	s.ledger.Orders = append(s.ledger.Orders, order)
	latency, luck := time.Duration(s.random.Float64()*float64(s.Latency)), s.random.Float64()
	s.mu.Unlock()

	time.Sleep(latency)

	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Context().Err() != nil {
		s.ledger.Abandoned++
	}
	var bucket Bucket
	if luck >= s.Loss/2 {
		bucket = s.carryOut(order)
	}
	if luck < s.Loss {
		panic(http.ErrAbortHandler) // net/http's way to hang up
	}
	send(w, bucket)
}

func (s *server) carryOut(order Order) Bucket {
	if at, ok := s.keys[order.Key]; ok {
		return s.ledger.Buckets[at]
	}
	at := len(s.ledger.Buckets)
	bucket := Bucket{ID: "b-" + strings.ToLower(rand.Text()[:12]), Versioning: order.Versioning, Tags: order.Tags}
	s.ledger.Buckets = append(s.ledger.Buckets, bucket)
	if order.Key != "" && !s.IgnoreKeys {
		s.keys[order.Key] = at
	}
	show := func() {
		s.visible[bucket.ID] = at
		s.announce(bucket.ID)
	}
	if s.Lag <= 0 {
		show()
		return bucket
	}
	time.AfterFunc(s.Lag, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		show()
	})
	return bucket
}
