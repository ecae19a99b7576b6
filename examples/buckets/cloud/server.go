package cloud

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Faults say how unreliable a cloud is. The zero value is a flawless one.
type Faults struct {
	// Latency is the longest that an order takes. It is carried out even if its sender has gone.
	Latency time.Duration
	// Lag is how long a new bucket stays invisible.
	Lag time.Duration
	// Loss is the share of orders that get no reply. Half of those are carried out.
	Loss float64
	// IgnoreKeys makes the cloud ignore idempotency keys.
	IgnoreKeys bool
	// Seed chooses the latencies and the losses.
	Seed uint64
}

type server struct {
	Faults

	mu      sync.Mutex
	random  *rand.Rand
	ledger  Ledger
	visible map[string]int // positions in ledger.Buckets, by id
	keys    map[string]int // and by idempotency key
	changes []string
	changed chan struct{} // closed and replaced at each change
}

// NewServer returns an empty cloud.
func NewServer(faults Faults) http.Handler {
	s := &server{
		Faults: faults, random: rand.New(rand.NewPCG(faults.Seed, 0)),
		visible: map[string]int{}, keys: map[string]int{}, changed: make(chan struct{}),
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /buckets", s.create)
	mux.HandleFunc("GET /buckets", s.locked(s.search))
	mux.HandleFunc("GET /bucket", s.locked(s.bucket))
	mux.HandleFunc("PATCH /bucket", s.locked(s.bucket))
	mux.HandleFunc("DELETE /bucket", s.locked(s.bucket))
	mux.HandleFunc("GET /changes", s.poll)
	mux.HandleFunc("GET /cursor", s.locked(func(w http.ResponseWriter, _ *http.Request) { send(w, len(s.changes)) }))
	mux.HandleFunc("GET /ledger", s.locked(func(w http.ResponseWriter, _ *http.Request) { send(w, s.ledger) }))
	mux.HandleFunc("GET /ordered", s.locked(s.ordered))
	return mux
}

func (s *server) locked(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		handle(w, r)
	}
}

func (s *server) search(w http.ResponseWriter, r *http.Request) {
	tag, value, found := r.FormValue("tag"), r.FormValue("value"), []Bucket{}
	s.ledger.Searches = append(s.ledger.Searches, value)
	for _, at := range s.visible {
		if bucket := s.ledger.Buckets[at]; bucket.Tags[tag] == value {
			found = append(found, bucket)
		}
	}
	send(w, found)
}

func (s *server) ordered(w http.ResponseWriter, r *http.Request) {
	tag, value := r.FormValue("tag"), r.FormValue("value")
	send(w, slices.ContainsFunc(s.ledger.Orders, func(order Order) bool { return order.Tags[tag] == value }))
}

func (s *server) bucket(w http.ResponseWriter, r *http.Request) {
	at, ok := s.visible[r.URL.Query().Get("id")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	bucket := &s.ledger.Buckets[at]
	switch r.Method {
	case http.MethodPatch:
		var want Bucket
		if !receive(w, r, &want) {
			return
		}
		bucket.Versioning = want.Versioning
		s.announce(bucket.ID)
	case http.MethodDelete:
		bucket.Deleted = true
		delete(s.visible, bucket.ID)
		s.announce(bucket.ID)
	}
	send(w, bucket)
}

func receive[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(into)
	if err != nil {
		http.Error(w, "the body must be JSON of at most 64 KiB: "+err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

func send[T any](w http.ResponseWriter, reply T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply) // The caller may have gone.
}
