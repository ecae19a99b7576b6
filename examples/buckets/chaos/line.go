package main

import (
	"net/http"
	"net/http/httptest"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/quietwatch/quietwatch/internal/testing/testproxy"
)

type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

var faults = []fault{hangUp, unavailable, loseReplies}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func unavailable(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	http.Error(w, "the line is cut", http.StatusServiceUnavailable)
}

// loseReplies lets writes take effect, and does not tell the operator.
func loseReplies(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if r.Method != http.MethodGet {
		next.ServeHTTP(httptest.NewRecorder(), r)
	}
	hangUp(w, r, next)
}

// cut ends the operator's watches, and fails its requests until the connection is restored.
func (t *trial) cut(with fault) {
	t.cuts++
	t.line.Intercept(with)
	t.line.ExpireWatches()
}

func (t *trial) reconnect() { t.line.Intercept(nil) }

func writeKubeconfig(line *testproxy.Proxy, path string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"chaos": {Server: line.Config.Host}},
		Contexts:       map[string]*clientcmdapi.Context{"chaos": {Cluster: "chaos"}},
		CurrentContext: "chaos",
	}, path)
}
