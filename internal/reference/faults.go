package reference

import (
	"errors"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/recovery"
)

// faultLog logs a referrer whose reference cannot be read, without repeating the message on every lookup.
type faultLog struct {
	ref    Reference
	logged *lru.Cache
}

func newFaultLog(ref Reference) faultLog { return faultLog{ref, lru.New(256)} }

func (f faultLog) report(referrer client.Object, err error) {
	key := client.ObjectKeyFromObject(referrer)
	if _, known := f.logged.Get(key); !known && !errors.Is(err, recovery.ErrPanic) {
		f.logged.Add(key, true)
		log.Log.WithName("quietwatch").Error(err, "Cannot read a reference, so the object is treated as referring to "+
			"every target", "reference", f.ref.String(), "referrer", key)
	}
}
