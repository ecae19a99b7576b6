package pace

import (
	"math"
	"time"
)

// Forever is a pause that only an event ends.
const Forever = time.Duration(math.MaxInt64)

// PauseAfter returns the backoff after so many errors in a row, or the poll interval after so many waits.
func (p *Pacer) PauseAfter(count int, waiting bool) time.Duration {
	switch {
	case !waiting:
		return doubled(p.MinBackoff, count-1, p.MaxBackoff)
	case p.pollsWhileWaiting():
		return p.spread(doubled(p.MinPollInterval, count-1, p.PollInterval))
	}
	return Forever
}

// DefaultBackoff returns upstream's backoff after so many errors in a row.
func DefaultBackoff(count int) time.Duration {
	return doubled(defaults.MinBackoff, count-1, defaults.MaxBackoff)
}

func doubled(first time.Duration, n int, limit time.Duration) time.Duration {
	return time.Duration(min(math.Ldexp(float64(first), n), float64(times(1, limit))))
}
