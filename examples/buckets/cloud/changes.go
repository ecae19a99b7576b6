package cloud

import (
	"net/http"
	"strconv"
	"time"
)

const longestPoll = time.Minute

// announce records a change. The caller must hold the lock.
func (s *server) announce(id string) {
	s.changes = append(s.changes, id)
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *server) poll(w http.ResponseWriter, r *http.Request) {
	after, err := strconv.Atoi(r.FormValue("after"))
	if err != nil || after < 0 {
		http.Error(w, "after must be a cursor, or 0 for all changes", http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if after > len(s.changes) {
		after = 0 // The cursor is from before a restart.
	} else if changed := s.changed; after == len(s.changes) {
		s.mu.Unlock()
		select {
		case <-changed:
		case <-r.Context().Done():
		case <-time.After(longestPoll):
		}
		s.mu.Lock()
	}
	send(w, Changes{IDs: s.changes[after:], Cursor: len(s.changes)})
}
