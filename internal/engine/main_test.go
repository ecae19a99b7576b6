package engine_test

import (
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func TestMain(m *testing.M) {
	// Until a logger is set, controller-runtime keeps every derived one, which the tests of memory would count.
	log.SetLogger(logr.Discard())
	m.Run()
}
