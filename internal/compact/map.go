// Package compact provides a map that releases memory when it shrinks. A Go map keeps the memory of its largest size.
package compact

import "maps"

// small is the size below which rebuilding saves nothing worth having.
const small = 64

// Map is a map that shrinks. It is not safe for concurrent use. The zero value is ready to use.
type Map[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// Get returns the value, or the zero V.
func (m *Map[K, V]) Get(key K) V { return m.entries[key] }

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// All returns the entries, for reading. Deleting from the Map while ranging over them is allowed.
func (m *Map[K, V]) All() map[K]V { return m.entries }

// Set stores the value.
func (m *Map[K, V]) Set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

// Delete removes the entry, if there is one.
func (m *Map[K, V]) Delete(key K) {
	delete(m.entries, key)
	if m.peak > small && len(m.entries) < m.peak/4 {
		rebuilt := make(map[K]V, len(m.entries))
		maps.Copy(rebuilt, m.entries)
		m.entries, m.peak = rebuilt, len(rebuilt)
	}
}
