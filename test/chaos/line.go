package main

import (
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/quietwatch/quietwatch/internal/fault"
	"github.com/quietwatch/quietwatch/internal/testing/testproxy"
)

var faults = []fault.Fault{fault.HangUp, fault.Fail, fault.LoseReply(fault.HangUp)}

// cut ends the operator's watches, and fails its requests until the connection is restored.
func (t *modeRun) cut(with fault.Fault) {
	t.cuts++
	t.line.Intercept(testproxy.Strike(with))
	t.line.ExpireWatches()
}

func (t *modeRun) reconnect() { t.line.Intercept(nil) }

func writeKubeconfig(line *testproxy.Proxy, path string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"chaos": {Server: line.Config.Host}},
		Contexts:       map[string]*clientcmdapi.Context{"chaos": {Cluster: "chaos"}},
		CurrentContext: "chaos",
	}, path)
}
