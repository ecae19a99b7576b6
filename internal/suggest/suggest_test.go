package suggest_test

import (
	"testing"

	"github.com/quietwatch/quietwatch/internal/suggest"
)

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{"replcas": "replicas", "PAUSED": "paused", "selecotr": "selector"} {
		if got := suggest.Nearest(name, []string{"selector", "replicas", "paused"}); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if hint := suggest.Hint("a", nil); hint != "" {
		t.Errorf("with no candidates: %q", hint)
	}
}
