// Command record plays a scenario on a real API server, and saves its watch events as testdata/stream.jsonl.gz.
// Run it from the bench folder.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

func main() {
	logf.SetLogger(logr.Discard())
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	env, err := envtest.Start(ctx, envtest.Options{Scheme: testapi.Scheme(), CRDs: testapi.CRDs()})
	must(err)
	defer func() { must(env.Stop()) }()
	c, err := client.NewWithWatch(env.Config, client.Options{Scheme: testapi.Scheme()})
	must(err)

	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	r := newRecorder(ctx, c, json.NewEncoder(zipped))
	defer r.disconnect()
	r.play()
	must(zipped.Close())
	must(os.WriteFile("testdata/stream.jsonl.gz", file.Bytes(), 0o644))
}

// must panics rather than exits, so that the API server is stopped.
func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
