package diagnosis

import (
	"time"

	"github.com/quietwatch/quietwatch/internal/compact"
)

// admitEvery is how many newcomers find a table full for each one that is let in.
const admitEvery = 8

// table is a map with a limit. One example is enough for a diagnosis, so a full table keeps a sample. If it dropped the
// oldest entry instead, many objects that take turns would leave none in it for long enough.
type table[K comparable, V any] struct {
	compact.Map[K, slot[V]]
	limit    int
	lifetime time.Duration
	refused  int
}

type slot[V any] struct {
	value V
	used  time.Time
}

func (t *table[K, V]) get(key K) V { return t.Get(key).value }

// put reports whether the value is kept. It returns the value that had to make room, if any.
func (t *table[K, V]) put(key K, value V) (kept bool, evicted V) {
	if t.Len() >= t.limit && t.Get(key).used.IsZero() {
		if t.refused++; t.refused%admitEvery != 0 {
			return false, evicted
		}
		for random, e := range t.All() {
			t.Delete(random)
			evicted = e.value
			break
		}
	}
	t.Set(key, slot[V]{value, time.Now()})
	return true, evicted
}

func (t *table[K, V]) sweep() {
	for key, e := range t.All() {
		if time.Since(e.used) > t.lifetime {
			t.Delete(key)
		}
	}
}
